// Depthwise convolutions and max-pools of any size, and in int8 also additions and clamps.
#pragma once

#include "panel.h"

#if IS_INT8
#include "requantise.h"
#else
#include "strips.h"
#endif

// One position of four channels, whose planes are `inputs`. `is_pool` is a constant.
INLINE void sum_window(const PackedLayer *packed, bool is_pool, const char *const inputs[QUAD], const Element *weights,
                       Vector padding, int y, int x, Vector sums[QUAD]) {
  const Slide slide = packed->layer.slide;
  UNROLLED for (int i = 0; i < QUAD; i++) sums[i] = is_pool ? splat_stored(-INFINITY) : splat(*weights++);
  for (int tap_y = 0, row = y * slide.stride_y; tap_y < slide.height; tap_y++, row += slide.dilation_y) {
    const Mask row_mask = mask_of(&packed->rows, row);
    ROLLED for (int tap_x = 0, column = x * slide.stride_x; tap_x < slide.width; tap_x++, column += slide.dilation_x) {
      const ptrdiff_t offset = packed->rows.offsets[row] + packed->columns.offsets[column];
      const Mask inside = row_mask & mask_of(&packed->columns, column);
      const Four four = is_pool ? (Four){0} : load_four(weights);
      UNROLLED for (int i = 0; i < QUAD; i++) {
        const Vector input = choose(inside, load(inputs[IS_INT8 ? 0 : i] + offset), padding);
        sums[i] = is_pool ? larger(sums[i], input) : multiply_add(sums[i], input, splat(four[i]));
      }
      if (!is_pool) weights += QUAD;
    }
  }
}

// Past the last channel, floats do that one again and drop the result.
INLINE void run_four_channels(const PackedLayer *packed, bool is_pool, const Operands *operands, Region region) {
  const Layer *layer = &packed->layer;
  const int channel = region.first_channel, width = packed->tiling.output.patch_width;
  const Vector padding = IS_INT8 || is_pool ? splat_stored(layer->padding) : (Vector){0};
  const Element *weights = is_pool ? NULL : (Element *)packed->weights + channel * (1 + tap_count(layer->slide));
  const char *inputs[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) {
    inputs[i] =
        (char *)plane_of(operands->input, IS_INT8 ? channel / QUAD : min_int(channel + i, region.end_channel - 1));
  }
#if IS_INT8
  const Requantiser requantiser = requantiser_of(layer);
  const Vector low = splat_stored(last_range(layer).low), high = splat_stored(last_range(layer).high);
  const int zero = layer->quantisation.input.zero_point + STORED_OFFSET;
  const Vector *residual = layer->adds ? plane_of(operands->steps[layer->residual_step], channel / QUAD) : NULL;
  Vector *result = plane_of(operands->output, channel / QUAD);
#else
  const Bounds last = to_bounds(last_range(layer));
#endif
  size_t position = (size_t)region.first_row * width;
  for (int y = region.first_row; y < region.end_row; y++)
    for (int x = 0; x < width; x++, position++) {
      Vector sums[QUAD];
      sum_window(packed, is_pool, inputs, weights, padding, y, x, sums);
#if IS_INT8
      if (is_pool && !residual) {
        result[position] = (Vector)__builtin_elementwise_min((Bytes)larger(sums[0], low), (Bytes)high);
        continue;
      }
      UNROLLED for (int i = 0; i < (is_pool ? QUAD : 0); i++) sums[i] = stored_byte(sums[i], i) - zero;
      const Rescale *rescales = packed->rescales + channel;
      result[position] = residual ? requantise(&requantiser, rescales, sums, true, residual[position])
                                  : requantise(&requantiser, rescales, sums, false, (Vector){0});
#else
      UNROLLED for (int i = 0; i < QUAD; i++) {
        if (channel + i < region.end_channel) plane_of(operands->output, channel + i)[position] = bound(sums[i], last);
      }
#endif
    }
}

static void run_channelwise(const PackedLayer *packed, const Operands *operands, Region region) {
#if !IS_INT8
  if (packed->strips) {
    run_strips(packed, operands, region);
    return;
  }
#endif
  for (int channel = region.first_channel; channel < region.end_channel; channel += QUAD) {
    const Region part = {channel, min_int(channel + QUAD, region.end_channel), region.first_row, region.end_row};
    if (packed->layer.operation == OP_max_pool) run_four_channels(packed, true, operands, part);
    else run_four_channels(packed, false, operands, part);
#if !IS_INT8
    apply_steps_to_region(packed, operands, operands->output, part);
#endif
  }
}
