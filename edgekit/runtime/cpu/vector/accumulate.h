// The inner loops, and PCONV's third pass, load redundancy elimination. Every size is a constant
// where this is inlined, so the compiler unrolls it into loads and multiply-adds on registers.
#pragma once

#include "graph/patterns.h"
#include "cpu/variant.h"
#include "vector.h"

enum { MAX_SUMS = 24 };

// One tile, one block of channels, and all of a group's filters. Steps count vectors.
struct Pass {
  PackedWeights packed_weights;
  const char *source;
  ptrdiff_t source_step;  // between a panel's rows, or without a panel, between positions
  Vector *sums;           // by filter, between blocks
  bool starts;
#if !IS_INT8
  bool ends, pools;
  Vector *result;  // the tile's first position, like the residual, which may be null
  const Vector *residual;
  ptrdiff_t row_step, position_step;  // before pooling
  ptrdiff_t ahead;                    // from here to the next tile's result, and to its residual
  Bounds before_add, last;
#endif
};

// The compiler would rather add a code to one base register for each input, which only suits a direct loop.
INLINE const Vector *locate(Loop loop, const char *source, uint16_t code) {
  const Vector *inputs = (const Vector *)(source + (size_t)code * OFFSET_BYTES);
  if (loop != LOOP_DIRECT) __asm__("" : "+r"(inputs));
  return inputs;
}

// Loads each input once, for all of the tap group's taps that use it.
INLINE void add_tap_group(int height, int width, int class, int tap_group, const Vector *inputs, Four weights,
                          Vector *sums) {
  const int cells = height * width;
  UNROLLED for (int y = 0; y < height + 2; y++) {
    UNROLLED for (int x = 0; x < width + 2; x++) {
      UNROLLED for (int tap = 0; tap < CLASS_TAPS; tap++) {
        const int row = y - PATTERN_CLASSES[class][tap].y, column = x - PATTERN_CLASSES[class][tap].x;
        if (PATTERN_CLASSES[class][tap].tap_group != tap_group || row < 0 || row >= height || column < 0 ||
            column >= width)
          continue;
        Vector *sum = &sums[tap % sum_sets(cells) * cells + row * width + column];
        *sum = multiply_add(*sum, inputs[y * (width + 2) + x], splat(weights[tap]));
      }
    }
  }
}

INLINE void add_entry(Loop loop, int filters, int height, int width, const Vector *inputs, ptrdiff_t step,
                      const Element *weights, Vector *sums) {
  const Four four = filters > 1 ? load_four(weights) : (Four){0};
  UNROLLED for (int filter = 0; filter < filters; filter++) {
    const Vector weight = splat(filters > 1 ? four[filter] : *weights);
    UNROLLED for (int cell = 0; cell < height * width; cell++) {
      const Vector input = inputs[loop == LOOP_DIRECT ? cell * step : cell / width * step + cell % width];
      Vector *sum = &sums[filter * height * width + cell];
      *sum = multiply_add(*sum, input, weight);
    }
  }
}

#if !IS_INT8
// The residual, the activation and the pool, straight from the registers.
INLINE void end_row(int filters, int height, int width, const Pass *pass, int first_filter, Vector *sums) {
  const int cells = height * width;
  const ptrdiff_t row_step = pass->row_step, step = pass->position_step, ahead = pass->ahead;
  const Bounds before_add = pass->before_add, last = pass->last;
  if (pass->residual) {
    const Vector *row = pass->residual + first_filter;
    UNROLLED for (int y = 0; y < height; y++, row += row_step) {
      const Vector *from = row;
      UNROLLED for (int x = 0; x < width; x++, from += step) {
        UNROLLED for (int i = 0; i < filters; i++) {
          Vector *sum = &sums[i * cells + y * width + x];
          *sum = bound(*sum, before_add) + from[i];
          __builtin_prefetch(from + i + ahead, 0, 2);
        }
      }
    }
  }
  Vector *row = pass->result + first_filter;
  if (height % 2 == 0 && width % 2 == 0 && pass->pools) {
    UNROLLED for (int y = 0; y < height; y += 2, row += row_step / 2) {
      Vector *to = row;
      UNROLLED for (int x = 0; x < width; x += 2, to += step) {
        UNROLLED for (int i = 0; i < filters; i++) {
          const Vector *corner = &sums[i * cells + y * width + x];
          to[i] = bound(larger(larger(corner[0], corner[1]), larger(corner[width], corner[width + 1])), last);
          __builtin_prefetch(to + i + ahead, 0, 2);
        }
      }
    }
    return;
  }
  UNROLLED for (int y = 0; y < height; y++, row += row_step) {
    Vector *to = row;
    UNROLLED for (int x = 0; x < width; x++, to += step) {
      UNROLLED for (int i = 0; i < filters; i++) {
        to[i] = bound(sums[i * cells + y * width + x], last);
        __builtin_prefetch(to + i + ahead, 0, 2);
      }
    }
  }
}
#endif

INLINE void accumulate(Loop loop, int filters, int height, int width, const Pass *pass) {
  const int cells = height * width, count = filters * cells, sets = sum_sets(count);
  const char *source = pass->source;
  const ptrdiff_t step = loop == LOOP_PATTERNS ? width + 2 : pass->source_step;
  const uint16_t *codes = pass->packed_weights.codes;
  const Element *weights = pass->packed_weights.weights;
  for (int rows = pass->packed_weights.rows; rows > 0; rows--) {
    const int filter = *codes++;
    const uint16_t *counts = codes;
    codes += loop == LOOP_PATTERNS ? CLASS_COUNT + 1 : 1;

    Vector sums[MAX_SUMS], *stored = pass->sums + filter * cells;
    UNROLLED for (int i = count; i < sets * count; i++) sums[i] = (Vector){0};
    if (pass->starts) {
      UNROLLED for (int i = 0; i < count; i++) sums[i] = splat(weights[i / cells]);
      weights += filters;
    } else {
      UNROLLED for (int i = 0; i < count; i++) sums[i] = stored[i];
    }

    // Each pass of a loop locates the next one's first input, which a core that runs in order would have to wait
    // for.
    const Vector *next = locate(loop, source, *codes);
    UNROLLED for (int class = 0; class < (loop == LOOP_PATTERNS ? CLASS_COUNT : 0); class ++) {
      ROLLED for (size_t left = *counts++; left; left--, weights += CLASS_TAPS) {
        const Four four = load_four(weights);
        const Vector *first = next, *second = locate(loop, source, codes[1]);
        next = locate(loop, source, *(codes += TAP_GROUPS));
        add_tap_group(height, width, class, 0, first, four, sums);
        add_tap_group(height, width, class, 1, second, four, sums);
      }
    }
    ROLLED for (size_t left = *counts; left; left--) {
      UNROLLED for (int set = 0; set < sets; set++, weights += filters) {
        const Vector *inputs = next;
        next = locate(loop, source, *++codes);
        add_entry(loop, filters, height, width, inputs, step, weights, sums + set * count);
      }
    }
    UNROLLED for (int i = count; i < sets * count; i++) sums[i % count] += sums[i];

#if !IS_INT8
    if (pass->ends) {
      end_row(filters, height, width, pass, filter, sums);
      continue;
    }
#endif
    UNROLLED for (int i = 0; i < count; i++) stored[i] = sums[i];
  }
}
