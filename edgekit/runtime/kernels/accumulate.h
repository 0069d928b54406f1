// The inner loops, and PCONV's third pass, load redundancy elimination. Every size is a constant
// where this is inlined, so the compiler unrolls it into loads and multiply-adds on registers.
#pragma once

#include "forms.h"
#include "variant.h"
#include "vector.h"

enum { MAX_SUMS = 24 };

// A multiply-add takes about four cycles and two start in each, so small tiles keep several sets of sums.
INLINE int sum_sets(int cells) { return cells >= 7 ? 1 : cells >= 4 ? 2 : 4; }

// Loads each input once, for all of the stroke's taps that use it.
INLINE void add_stroke(int height, int width, const Form *form, int stroke, const Vector *inputs, const float *weights,
                       Vector *sums) {
  const int cells = height * width;
  UNROLLED for (int y = 0; y < height + 2; y++) {
    UNROLLED for (int x = 0; x < width + 2; x++) {
      UNROLLED for (int tap = 0; tap < FORM_TAPS; tap++) {
        const int row = y - form->taps[tap].y, column = x - form->taps[tap].x;
        if (form->taps[tap].stroke == stroke && row >= 0 && row < height && column >= 0 && column < width)
          sums[tap % sum_sets(cells) * cells + row * width + column] +=
              weights[tap] * inputs[y * window_row_length(width) + x];
      }
    }
  }
}

INLINE void accumulate(int height, int width, Stream stream, const float *window, float *all_sums, bool fresh) {
  const int cells = height * width;
  const uint16_t *codes = stream.codes;
  const float *weights = stream.weights;
  for (int filters_left = stream.filters; filters_left > 0; filters_left--) {
    Vector *stored = (Vector *)all_sums + codes[0] * cells;
    const uint16_t *counts = codes + 1;
    codes += 1 + FORM_COUNT;

    Vector sums[MAX_SUMS] = {0};
    if (!fresh) {
      UNROLLED for (int cell = 0; cell < cells; cell++) sums[cell] = stored[cell];
    }
    UNROLLED for (int form = 0; form < FORM_COUNT; form++) {
      _Pragma("clang loop unroll(disable)") for (int left = counts[form]; left > 0; left--) {
        UNROLLED for (int stroke = 0; stroke < FORM_TAPS; stroke++) {
          if (stroke < FORMS[form].strokes)
            add_stroke(height, width, &FORMS[form], stroke, (const Vector *)((const char *)window + codes[stroke]),
                       weights, sums);
        }
        codes += FORMS[form].strokes;
        weights += FORM_TAPS;
      }
    }
    UNROLLED for (int cell = 0; cell < cells; cell++) {
      UNROLLED for (int set = 1; set < sum_sets(cells); set++) sums[cell] += sums[set * cells + cell];
      stored[cell] = sums[cell];
    }
  }
}
