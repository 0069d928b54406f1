// Depthwise layers in int8. A dot product adds up neighbouring bytes, and in patches those are different channels. So
// the lines under a strip are first interleaved, which puts one channel of several lines side by side. A 3x3 kernel
// leaves room for a fourth line, and then the same inputs serve two rows of outputs.
#pragma once

#include "panel.h"
#include "requantise.h"

enum { MAX_LINES = MAX_SIDE + 1, MAX_LINE_GROUPS = MAX_LINES / DEPTHWISE_LINES };

// The lines under one or two rows, which are the same in every channel. The last fills up the last group.
typedef struct {
  Mask masks[MAX_LINES];
  ptrdiff_t offsets[MAX_LINES];
  bool needs_masks;
} Band;

// Each block of to[j] is the four channels of its lane j.
INLINE void interleave_lines(const Vector lines[DEPTHWISE_LINES], Vector to[QUAD]) {
#if DEPTHWISE_LINES == 4
  interleave(lines, to);
#else
  const Vector pairs[] = {ZIP_FIRST(8, lines[0], lines[1]), ZIP_SECOND(8, lines[0], lines[1])}, zero = {0};
  UNROLLED for (int i = 0; i < 2; i++) to[2 * i] = ZIP_FIRST(8, pairs[i], zero),
                                              to[2 * i + 1] = ZIP_SECOND(8, pairs[i], zero);
#endif
}

INLINE Vector add_lines(Vector sums, Vector inputs, Vector weights) {
#if DEPTHWISE_LINES == 4
  return multiply_add(sums, inputs, weights);
#else
  sums = (Vector)((Unsigned)sums + (Unsigned)X86(madd_epi16, inputs, weights));
  // Regrouping the additions would take more registers than there are.
  KEEP_APART(sums);
  return sums;
#endif
}

// `groups` is a constant.
INLINE void gather_inputs(int groups, const PackedLayer *packed, const Band *restrict band, const char *plane,
                          Strip strip, Vector *restrict to) {
  const Slide slide = packed->layer.slide;
  const Lines columns = packed->columns;
  const Vector padding = splat_stored(packed->layer.padding);
  int column = strip.first * slide.stride_x;
  ROLLED for (int left = (strip.width - 1) * slide.stride_x + slide.width; left; left--, column += slide.dilation_x) {
    const char *from = plane + columns.offsets[column];
    Vector lines[MAX_LINES];
    UNROLLED for (int i = 0; i < groups * DEPTHWISE_LINES; i++) lines[i] = load(from + band->offsets[i]);
    if (band->needs_masks || columns.covers[column] != ALL_INSIDE) {
      UNROLLED for (int i = 0; i < groups * DEPTHWISE_LINES; i++) {
        lines[i] = choose(band->masks[i] & mask_of(&columns, column), lines[i], padding);
      }
    }
    UNROLLED for (int group = 0; group < groups; group++, to += QUAD)
        interleave_lines(lines + group * DEPTHWISE_LINES, to);
  }
}

// A term is one group of lines in one of the kernel's columns. `rows` is a constant, and so is `known_terms` unless it
// is zero.
INLINE void sum_strip(int rows, int known_terms, int groups, const PackedLayer *packed, const Requantiser *requantiser,
                      const Vector *restrict inputs, int quad, Strip strip, Vector *restrict to) {
  const Slide slide = packed->layer.slide;
  const int terms = known_terms ?: groups * slide.width, packed_rows = 1 + pairs_rows(&packed->layer);
  const Element *restrict weights = (const Element *)packed->weights +
                                    (size_t)quad * QUAD * (1 + (known_terms ? 1 : packed->parts) * terms * packed_rows);
  const Vector bias = load_block(weights), factor = load_block((const Element *)packed->quick_factors + quad * QUAD);
  const ptrdiff_t row_step = packed->tiling.output.patch_width, term_step = QUAD * (rows == 2 ? 2 : packed_rows);
  const bool is_plain = !packed->is_exact && !requantiser->clamps;
  ROLLED for (int left = strip.width; left; left--, inputs += slide.stride_x * groups * QUAD, to += slide.dilation_x) {
    Vector sums[2][QUAD];
    UNROLLED for (int i = 0; i < rows * QUAD; i++) sums[i / QUAD][i % QUAD] = bias;
#define ADD_TERM(term, place)                                                                                     \
  UNROLLED for (int row = 0; row < rows; row++) {                                                                 \
    const Vector own = load_block(weights + QUAD + (place) * term_step + row * QUAD);                             \
    UNROLLED for (int j = 0; j < QUAD; j++) sums[row][j] = add_lines(sums[row][j], inputs[term * QUAD + j], own); \
  }
    UNROLLED for (int term = 0; term < known_terms; term++) ADD_TERM(term, term);
    ROLLED for (int first = 0; !known_terms && first < packed->parts * terms; first += terms) {
      ROLLED for (int term = 0; term < terms; term++) ADD_TERM(term, first + term);
    }
#undef ADD_TERM
    UNROLLED for (int row = 0; row < rows; row++) {
      Vector bytes = requantise(requantiser, sums[row], (Vector[]){factor, factor, factor, factor});
      if (__builtin_expect(!is_plain, false)) {
        if (packed->is_exact) {
          const ExactFactors factors = exact_factors(packed->rescales + quad * QUAD, QUAD);
          bytes = requantise_exactly(requantiser, sums[row], &factors, 0);
        }
        bytes = clamp_bytes(requantiser, bytes);
      }
      to[row * row_step] = bytes;
    }
  }
}

// The region has one row or two.
INLINE void run_band(int rows, int groups, int known_terms, const PackedLayer *packed, const Operands *operands,
                     const Band *band, Region region) {
  const Requantiser requantiser = requantiser_of(&packed->layer);
  const View output = moved(operands->output, (size_t)region.first_row * packed->tiling.output.patch_width);
  Vector inputs[MAX_INT8_STRIP_INPUTS * MAX_LINE_GROUPS * QUAD];
  for (int quad = region.first_channel / QUAD; quad * QUAD < region.end_channel; quad++)
    for (const Strip *strip = packed->strips; strip < packed->strips + packed->strip_count; strip++) {
      gather_inputs(groups, packed, band, (const char *)plane_of(operands->input, quad), *strip, inputs);
      sum_strip(rows, known_terms, groups, packed, &requantiser, inputs, quad, *strip,
                plane_of(output, quad) + strip->first);
    }
}

INLINE void run_any_band(int rows, int groups, const PackedLayer *packed, const Operands *operands, const Band *band,
                         Region region) {
  enum { SMALL_GROUPS = 4 / DEPTHWISE_LINES };
  if (groups == SMALL_GROUPS && packed->layer.slide.width == 3 && packed->parts == 1) {
    run_band(rows, SMALL_GROUPS, 3 * SMALL_GROUPS, packed, operands, band, region);
    return;
  }
  UNROLLED for (int known = 1; known <= MAX_LINE_GROUPS; known++) {
    if (groups == known) run_band(rows, known, 0, packed, operands, band, region);
  }
}

static void run_strips(const PackedLayer *packed, const Operands *operands, Region region) {
  const Slide slide = packed->layer.slide;
  const int groups = line_groups(&packed->layer, DEPTHWISE_LINES), step = 1 + pairs_rows(&packed->layer);
  // So many channels stay in L1 from one band to the next, and share the work of locating it.
  const int channels = QUAD * max_int(4, VECTORS_AT_ONCE / packed->tiling.input.patch_width / slide.height);
  for (int channel = region.first_channel; channel < region.end_channel; channel += channels)
    for (int y = region.first_row; y < region.end_row; y += step) {
      const Region part = {channel, min_int(channel + channels, region.end_channel), y,
                           min_int(y + step, region.end_row)};
      const int rows = part.end_row - y;
      Band band;
      band.needs_masks = false;
      ROLLED for (int i = 0; i < groups * DEPTHWISE_LINES; i++) {
        const int line = y * slide.stride_y + min_int(i, slide.height + rows - 2) * slide.dilation_y;
        band.masks[i] = mask_of(&packed->rows, line);
        band.offsets[i] = packed->rows.offsets[line];
        band.needs_masks |= packed->rows.covers[line] != ALL_INSIDE;
      }
      if (rows == 2) run_any_band(2, groups, packed, operands, &band, part);
      else run_any_band(1, groups, packed, operands, &band, part);
      apply_steps_to_region(packed, operands, operands->output, part);
    }
}
