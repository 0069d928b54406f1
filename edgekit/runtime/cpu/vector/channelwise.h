// Max-pools, and the depthwise layers that have no kernel by strips.
#pragma once

#include "panel.h"
#if IS_INT8
#include "int8_strips.h"
#else
#include "strips.h"
#endif

// One position of four units, whose planes are `inputs`. `is_pool` is a constant.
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
        const Vector input = choose(inside, load(inputs[i] + offset), padding);
        sums[i] = is_pool ? larger(sums[i], input) : multiply_add(sums[i], input, splat(four[i]));
      }
      if (!is_pool) weights += QUAD;
    }
  }
}

// Past the last unit, it does that one again and drops the result.
INLINE void run_four_units(const PackedLayer *packed, bool is_pool, const Operands *operands, Region region) {
  const Layer *layer = &packed->layer;
  const int first = region.first_channel / UNIT_CHANNELS, end = unit_count(region.end_channel, IS_INT8);
  const int width = packed->tiling.output.patch_width;
  const Vector padding = is_pool ? splat_stored(layer->padding) : (Vector){0};
  const Vector low = splat_stored(last_range(layer).low), high = splat_stored(last_range(layer).high);
  const Element *weights = is_pool ? NULL : (Element *)packed->weights + first * (1 + tap_count(layer->slide));
  const char *inputs[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) inputs[i] = (char *)plane_of(operands->input, min_int(first + i, end - 1));
  size_t position = (size_t)region.first_row * width;
  for (int y = region.first_row; y < region.end_row; y++)
    for (int x = 0; x < width; x++, position++) {
      Vector sums[QUAD];
      sum_window(packed, is_pool, inputs, weights, padding, y, x, sums);
      UNROLLED for (int i = 0; i < QUAD; i++) {
        if (first + i < end) plane_of(operands->output, first + i)[position] = smaller(high, larger(low, sums[i]));
      }
    }
}

static void run_channelwise(const PackedLayer *packed, const Operands *operands, Region region) {
  if (packed->strips) {
    run_strips(packed, operands, region);
    return;
  }
  for (int channel = region.first_channel; channel < region.end_channel; channel += QUAD * UNIT_CHANNELS) {
    const Region part = {channel, min_int(channel + QUAD * UNIT_CHANNELS, region.end_channel), region.first_row,
                         region.end_row};
    if (IS_INT8 || packed->layer.operation == OP_max_pool) run_four_units(packed, true, operands, part);
    else run_four_units(packed, false, operands, part);
    apply_steps_to_region(packed, operands, operands->output, part);
  }
}
