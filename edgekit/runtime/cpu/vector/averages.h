// Average pools, and sums over whole images. They add up in fp32 at either precision.
#pragma once

#include "panel.h"

// The sums of four channels over a rectangle of lines, and how many pixels each lane has there.
INLINE Floats sum_lines(const PackedLayer *packed, View input, int channel, int end_channel, int top, int left,
                        int height, int width, Floats sums[QUAD]) {
  const char *planes[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) {
    planes[i] = (const char *)plane_of(input, min_int(channel + i, end_channel - 1));
    sums[i] = (Floats){0};
  }
  Ints counts = {0};
  for (int row = top; row < top + height; row++) {
    const Mask row_mask = mask_of(&packed->rows, row);
    ROLLED for (int column = left; column < left + width; column++) {
      const ptrdiff_t offset = packed->rows.offsets[row] + packed->columns.offsets[column];
      const Mask inside = row_mask & mask_of(&packed->columns, column);
      counts -= __builtin_convertvector(inside, Ints);
      UNROLLED for (int i = 0; i < QUAD; i++) {
        sums[i] += __builtin_convertvector(choose(inside, load(planes[i] + offset), (Vector){0}), Floats);
      }
    }
  }
  return __builtin_convertvector(counts, Floats);
}

static void average_pool(const PackedLayer *packed, const Operands *operands, Region region) {
  const Slide slide = packed->layer.slide;
  const int width = packed->tiling.output.patch_width;
  const Bounds last = to_bounds(last_range(&packed->layer));
  for (int channel = region.first_channel; channel < region.end_channel; channel += QUAD) {
    const Region part = {channel, min_int(channel + QUAD, region.end_channel), region.first_row, region.end_row};
    for (int y = region.first_row; y < region.end_row; y++)
      for (int x = 0; x < width; x++) {
        Floats sums[QUAD];
        const Floats counts = sum_lines(packed, operands->input, channel, part.end_channel, y * slide.stride_y,
                                        x * slide.stride_x, slide.height, slide.width, sums);
        const Floats shares = 1.0f / counts;
        UNROLLED for (int i = 0; i < QUAD; i++) {
          if (channel + i >= part.end_channel) continue;
          plane_of(operands->output, channel + i)[(size_t)y * width + x] =
              bound(__builtin_convertvector(sums[i] * shares, Vector), last);
        }
      }
    apply_steps_to_region(packed, operands, operands->output, part);
  }
}

// The output is a float32 for each channel.
static void sum_planes(const PackedLayer *packed, const Operands *operands, Region region, float factor) {
  const Layout layout = packed->tiling.input;
  for (int channel = region.first_channel; channel < region.end_channel; channel += QUAD) {
    Floats sums[QUAD];
    sum_lines(packed, operands->input, channel, region.end_channel, 0, 0, layout.patch_height, layout.patch_width,
              sums);
    UNROLLED for (int i = 0; i < QUAD; i++) {
      if (channel + i < region.end_channel) ((float *)operands->output.data)[channel + i] = sum_lanes(sums[i]) * factor;
    }
  }
}
