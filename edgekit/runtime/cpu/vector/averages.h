// Average pools, and sums over whole images. They add up in 32 bits at every precision.
#pragma once

#include "panel.h"
#include "reals.h"

// The sums of four channels over a rectangle of lines, less their zero points, and how many pixels each lane has there.
INLINE Floats sum_lines(const PackedLayer *packed, View input, int channel, int end_channel, int top, int left,
                        int height, int width, Floats sums[QUAD]) {
  const char *planes[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) {
    planes[i] = (const char *)plane_of(input, IS_INT8 ? channel / QUAD : min_int(channel + i, end_channel - 1));
    sums[i] = (Floats){0};
  }
  Ints counts = {0};
  [[maybe_unused]] Vector whole[QUAD] = {0};
  for (int row = top; row < top + height; row++) {
    const Mask row_mask = mask_of(&packed->rows, row);
    ROLLED for (int column = left; column < left + width; column++) {
      const ptrdiff_t offset = packed->rows.offsets[row] + packed->columns.offsets[column];
      const Mask inside = row_mask & mask_of(&packed->columns, column);
      counts -= __builtin_convertvector(inside, Ints);
      UNROLLED for (int i = 0; i < QUAD; i++) {
        const Vector value = choose(inside, load(planes[i] + offset), (Vector){0});
#if !IS_INT8
        sums[i] += channel_of(value, 0);
#elif PAIRS_SATURATE
        whole[i] = (Vector)((Unsigned)whole[i] + (Unsigned)stored_byte(value, i));
#else
        whole[i] = multiply_add(whole[i], value, splat(1 << 8 * i));
#endif
      }
    }
  }
#if IS_INT8
  const Unsigned zeros = (Unsigned)counts * (unsigned)stored_zero(packed->layer.quantisation.input);
  UNROLLED for (int i = 0; i < QUAD; i++) sums[i] = __builtin_convertvector((Ints)((Unsigned)whole[i] - zeros), Floats);
#endif
  return __builtin_convertvector(counts, Floats);
}

static void average_pool(const PackedLayer *packed, const Operands *operands, Region region) {
  const Layer *layer = &packed->layer;
  const Slide slide = layer->slide;
  const int width = packed->tiling.output.patch_width;
  const Vector low = splat_stored(last_range(layer).low), high = splat_stored(last_range(layer).high);
  for (int channel = region.first_channel; channel < region.end_channel; channel += QUAD) {
    const Region part = {channel, min_int(channel + QUAD, region.end_channel), region.first_row, region.end_row};
    for (int y = region.first_row; y < region.end_row; y++)
      for (int x = 0; x < width; x++) {
        Floats sums[QUAD];
        const Floats shares = 1.0f / sum_lines(packed, operands->input, channel, part.end_channel, y * slide.stride_y,
                                               x * slide.stride_x, slide.height, slide.width, sums);
        UNROLLED for (int i = 0; i < QUAD; i++) sums[i] *= shares;
        UNROLLED for (int i = 0; i < QUAD; i += UNIT_CHANNELS) {
          if (channel + i >= part.end_channel) continue;
          plane_of(operands->output, (channel + i) / UNIT_CHANNELS)[(size_t)y * width + x] =
              smaller(high, larger(low, to_unit(sums + i, layer->quantisation.result)));
        }
      }
    apply_steps_to_region(packed, operands, operands->output, part);
  }
}

// The output is channel-last.
static void sum_planes(const PackedLayer *packed, const Operands *operands, Region region, float factor) {
  const Layout layout = packed->tiling.input;
  const Quantisation result = packed->layer.quantisation.result;
  factor *= scale_of(packed->layer.quantisation.input) / scale_of(result);
  for (int channel = region.first_channel; channel < region.end_channel; channel += QUAD) {
    Floats sums[QUAD], totals = {0};
    sum_lines(packed, operands->input, channel, region.end_channel, 0, 0, layout.patch_height, layout.patch_width,
              sums);
    UNROLLED for (int i = 0; i < QUAD; i++) totals[i] = sum_lanes(sums[i]);
    UNROLLED for (int i = 0; i < QUAD; i++) {
      if (channel + i < region.end_channel)
        put_lane(operands->output.data, (size_t)channel + i, totals * factor, i, result);
    }
  }
}
