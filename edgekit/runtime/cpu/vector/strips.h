// The common depthwise layers of floats. A strip's sums stay in registers while it goes down the kernel's rows, and
// each input is loaded once for all the taps of a row.
#pragma once

#include "panel.h"

// Of the inputs of one row: those at the two ends, all by the row's mask, or each by its own.
typedef enum { MASK_ENDS, MASK_ROW, MASK_EACH } Masking;

// What one row of a strip reads, which is the same in every channel. It leaves out lines that are all padding.
typedef struct {
  Mask row_masks[MAX_SIDE];
  ptrdiff_t row_offsets[MAX_SIDE], first_taps[MAX_SIDE];
  int count;
  Lines columns;  // from the strip's first line on
  int dilation;
} StripInputs;

// `size`, `stride`, `width` and `masking` are constants.
INLINE void add_row(int size, int stride, int width, Masking masking, const StripInputs *inputs, int number,
                    const char *plane, const Element *weights, Vector *sums) {
  const int span = (width - 1) * stride + size, half = size / 2, dilation = masking == MASK_EACH ? inputs->dilation : 1;
  const Lines *columns = &inputs->columns;
  const char *row = plane + inputs->row_offsets[number], *middle = row + columns->offsets[half];
  Vector taps[MAX_SIDE];
  UNROLLED for (int tap = 0; tap < size; tap++) taps[tap] = splat(weights[tap]);
  UNROLLED for (int i = 0; i < span; i++) {
    Mask value;
    if (masking == MASK_EACH || i < half || i >= span - half)
      value = (Mask)load(row + columns->offsets[i * dilation]) & mask_of(columns, i * dilation);
    else value = (Mask)load(middle + (i - half) * VECTOR_BYTES);
    if (masking != MASK_ENDS) value &= inputs->row_masks[number];
    UNROLLED for (int x = 0; x < width; x++) {
      const int tap = i - x * stride;
      if (tap >= 0 && tap < size) sums[x] += (Vector)value * taps[tap];
    }
  }
}

// A 3x3 kernel has too little work in a row to hide a loop, so `is_whole_3x3`, a constant, unrolls that.
INLINE void run_channels(int size, int stride, int width, Masking masking, bool is_whole_3x3, const PackedLayer *packed,
                         const StripInputs *restrict inputs, View input, View output, const Region *region) {
  const Bounds bounds = to_bounds(last_range(&packed->layer));
  const ptrdiff_t weights_step = 1 + tap_count(packed->layer.slide), step = masking == MASK_EACH ? inputs->dilation : 1;
  const Element *weights = (const Element *)packed->weights + region->first_channel * weights_step;
  const char *plane = (const char *)plane_of(input, region->first_channel);
  char *to = (char *)plane_of(output, region->first_channel);
  ROLLED for (int left = region->end_channel - region->first_channel; left; left--) {
    Vector sums[MAX_STRIP];
    UNROLLED for (int x = 0; x < width; x++) sums[x] = splat(*weights);
    UNROLLED for (int i = 0; i < (is_whole_3x3 ? 3 : 0); i++) {
      add_row(size, stride, width, masking, inputs, i, plane, weights + 1 + 3 * i, sums);
    }
    ROLLED for (int i = 0; !is_whole_3x3 && i < inputs->count; i++) {
      add_row(size, stride, width, masking, inputs, i, plane, weights + inputs->first_taps[i], sums);
    }
    bound_all(sums, width, &bounds);
    UNROLLED for (int x = 0; x < width; x++)((Vector *)to)[x * step] = sums[x];
    weights += weights_step, plane += input.plane, to += output.plane;
  }
}

INLINE void run_strip(int size, int stride, int width, const PackedLayer *packed, const Operands *operands,
                      const Region *region, const Strip *strip) {
  const Slide slide = packed->layer.slide;
  const int first_line = strip->first * stride;
  StripInputs inputs;
  inputs.columns = (Lines){(Mask *)packed->columns.masks + first_line, packed->columns.offsets + first_line};
  inputs.dilation = slide.dilation_x;
  for (int y = region->first_row; y < region->end_row; y++) {
    bool needs_masks = false;
    inputs.count = 0;
    ROLLED for (int tap = 0, line = y * slide.stride_y; tap < slide.height; tap++, line += slide.dilation_y) {
      inputs.row_masks[inputs.count] = mask_of(&packed->rows, line);
      inputs.row_offsets[inputs.count] = packed->rows.offsets[line];
      inputs.first_taps[inputs.count] = 1 + tap * size;
      inputs.count += packed->rows.covers[line] != NONE_INSIDE;
      needs_masks |= packed->rows.covers[line] == SOME_INSIDE;
    }
    const View output = moved(operands->output, (size_t)y * packed->tiling.output.patch_width + strip->first);
    const bool is_whole_3x3 = size == 3 && slide.height == 3 && inputs.count == 3;
#define CHANNELS(masking, unrolls) \
  run_channels(size, stride, width, masking, unrolls, packed, &inputs, operands->input, output, region)
    if (!strip->is_linear) CHANNELS(MASK_EACH, false);
    else if (is_whole_3x3 && needs_masks) CHANNELS(MASK_ROW, true);
    else if (is_whole_3x3) CHANNELS(MASK_ENDS, true);
    else if (needs_masks || size == 3) CHANNELS(MASK_ROW, false);
    else CHANNELS(MASK_ENDS, false);
#undef CHANNELS
  }
}

typedef void StripKernel(const PackedLayer *, const Operands *, const Region *, const Strip *);

// clang-format off
#define STRIP_WIDTHS(X, size, stride)                                                  \
  X(size, stride, 1) X(size, stride, 2) X(size, stride, 3) X(size, stride, 4)          \
  X(size, stride, 5) X(size, stride, 6) X(size, stride, 7) X(size, stride, 8)
#define STRIPS(X)                                                                      \
  STRIP_WIDTHS(X, 3, 1) STRIP_WIDTHS(X, 3, 2) STRIP_WIDTHS(X, 5, 1) STRIP_WIDTHS(X, 5, 2) STRIP_WIDTHS(X, 7, 1)
// clang-format on

#define DEFINE_STRIP(size, stride, width)                                                            \
  static void strip_##size##x##stride##x##width(const PackedLayer *packed, const Operands *operands, \
                                                const Region *region, const Strip *strip) {          \
    run_strip(size, stride, width, packed, operands, region, strip);                                 \
  }
STRIPS(DEFINE_STRIP)

#define LIST_STRIP(size, stride, width) [size / 2 - 1][stride - 1][width - 1] = strip_##size##x##stride##x##width,
static StripKernel *const strip_kernels[MAX_SIDE / 2][2][MAX_STRIP] = {STRIPS(LIST_STRIP)};

// Goes by parts that stay in L1 from one strip to the next, and then for the steps. Each has enough channels to share
// the work of locating a row.
static void run_strips(const PackedLayer *packed, const Operands *operands, Region region) {
  enum { FEWEST_CHANNELS = 8 };
  const Slide slide = packed->layer.slide;
  StripKernel *const *kernels = strip_kernels[slide.width / 2 - 1][slide.stride_x - 1];
  const int lines = VECTORS_AT_ONCE / packed->tiling.input.patch_width, height = region.end_row - region.first_row;
  const int rows = min_int(height, max_int(2, lines / FEWEST_CHANNELS / slide.stride_y));
  const int lines_read = min_int(packed->tiling.input.patch_height, (rows - 1) * slide.stride_y + slide.height);
  const int channels = max_int(FEWEST_CHANNELS, lines / lines_read);
  for (int channel = region.first_channel; channel < region.end_channel; channel += channels)
    for (int row = region.first_row; row < region.end_row; row += rows) {
      const Region part = {channel, min_int(channel + channels, region.end_channel), row,
                           min_int(row + rows, region.end_row)};
      for (const Strip *strip = packed->strips; strip < packed->strips + packed->strip_count; strip++)
        kernels[strip->width - 1](packed, operands, &part, strip);
      apply_steps_to_region(packed, operands, operands->output, part);
    }
}
