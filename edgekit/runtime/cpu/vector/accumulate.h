// The inner loops, and PCONV's third pass, load redundancy elimination. Every size is a constant
// where this is inlined, so the compiler unrolls it into loads and multiply-adds on registers.
#pragma once

#include "graph/patterns.h"
#include "cpu/variant.h"
#include "prefetch.h"
#if IS_INT8
#include "staging.h"
#endif
#if defined(NEON_SDOT)
#include "i8mm.h"
#endif

enum { MAX_SUMS = 24 };

// A panel outgrows L1, so there it pays to load an input only once.
#define HAS_WIDE_ENTRIES(loop, filters) (PAIRS_SATURATE && loop == LOOP_PANEL && filters == 1)

// One tile, one block of channels, and all of a group's filters.
struct Pass {
  PackedWeights packed_weights;
  const char *source;
  ptrdiff_t source_step;  // the vectors between a panel's rows, or without a panel, the bytes between units
  Vector *sums;           // by filter, between blocks
  bool starts, ends;
  Prefetches *prefetches;
#if IS_INT8
  Staging staging;
#else
  bool pools;

  int filters;
  View result, residual;  // at the tile's first position; the residual's data may be null
  ptrdiff_t row_step;     // in vectors, before pooling
  Bounds before_add, last;
  Epilogue epilogue;
  size_t position;
#endif
};

// The compiler would rather add a code to one base register for each input.
INLINE const Vector *locate(Loop loop, const char *source, ptrdiff_t step, uint16_t code) {
  const Vector *inputs = (const Vector *)(source + code * (loop == LOOP_DIRECT ? step : OFFSET_BYTES));
  __asm__("" : "+r"(inputs));
  return inputs;
}

// Loads each input once, for all of the tap group's taps that use it.
INLINE void add_tap_group(int height, int width, int kind, int tap_group, const Vector *inputs, Four weights,
                          Vector *sums) {
  const int cells = height * width;
  UNROLLED for (int y = 0; y < height + 2; y++) {
    UNROLLED for (int x = 0; x < width + 2; x++) {
      UNROLLED for (int tap = 0; tap < CLASS_TAPS; tap++) {
        const int row = y - PATTERN_CLASSES[kind][tap].y, column = x - PATTERN_CLASSES[kind][tap].x;
        if (PATTERN_CLASSES[kind][tap].tap_group != tap_group || row < 0 || row >= height || column < 0 ||
            column >= width)
          continue;
        Vector *sum = &sums[tap % sum_sets(cells) * cells + row * width + column];
        *sum = multiply_add(*sum, inputs[y * (width + 2) + x], splat(weights[tap]));
      }
    }
  }
}

INLINE void add_entry(int filters, int height, int width, const Vector *inputs, ptrdiff_t step, const Element *weights,
                      Vector *sums) {
  const Four four = filters > 1 ? load_four(weights) : (Four){0};
  UNROLLED for (int filter = 0; filter < filters; filter++) {
    const Vector weight = splat(filters > 1 ? four[filter] : *weights);
    UNROLLED for (int cell = 0; cell < height * width; cell++) {
      const Vector input = inputs[cell / width * step + cell % width];
      Vector *sum = &sums[filter * height * width + cell];
      *sum = multiply_add(*sum, input, weight);
    }
  }
}

#if IS_INT8
INLINE void end_row(int filters, int height, int width, const Pass *pass, int first_filter, const Vector *sums) {
  if (__builtin_expect(pass->staging.is_quick, true)) {
    stage_quickly(filters, height * width, &pass->staging, first_filter, sums);
    return;
  }
  Vector values[MAX_SUMS];
  UNROLLED for (int i = 0; i < filters * height * width; i++) values[i] = sums[i];
  stage_slowly(filters, height, width, &pass->staging, first_filter, values);
}
#else
INLINE void add_residual(int filters, int height, int width, const Pass *pass, int first_filter, Vector *sums) {
  bound_all(sums, filters * height * width, &pass->before_add);
  UNROLLED for (int i = 0; i < filters; i++) {
    if (i && first_filter + i >= pass->filters) continue;
    const Vector *row = plane_of(pass->residual, first_filter + i);
    UNROLLED for (int y = 0; y < height; y++, row += pass->row_step) {
      Vector *sum = &sums[(i * height + y) * width];
      UNROLLED for (int x = 0; x < width; x++) sum[x] += row[x];
    }
  }
}

INLINE void store_sums(int filters, int height, int width, const Pass *pass, int first_filter, const Vector *sums) {
  const ptrdiff_t row_step = pass->row_step;
  const View result = pass->result;
  UNROLLED for (int i = 0; i < filters; i++) {
    if (i && first_filter + i >= pass->filters) continue;
    Vector *row = plane_of(result, first_filter + i);
    const Vector *tile = &sums[i * height * width];
    if (height % 2 == 0 && width % 2 == 0 && pass->pools) {
      UNROLLED for (int y = 0; y < height; y += 2, row += row_step / 2) {
        UNROLLED for (int x = 0; x < width; x += 2) {
          const Vector *corner = &tile[y * width + x];
          row[x / 2] = larger(larger(corner[0], corner[1]), larger(corner[width], corner[width + 1]));
        }
      }
      continue;
    }
    UNROLLED for (int y = 0; y < height; y++, row += row_step) {
      UNROLLED for (int x = 0; x < width; x++) row[x] = tile[y * width + x];
    }
  }
}

// The residual, the clamp and the pool go straight from the registers. Other steps are calls, which keeps each
// activation's code out of each tile's. Overlapping tiles may run at once, so only final values reach the result.
INLINE void end_row(int filters, int height, int width, const Pass *pass, int first_filter, Vector *sums) {
  const int count = filters * height * width;
  if (pass->residual.data) add_residual(filters, height, width, pass, first_filter, sums);
  bound_all(sums, count, &pass->last);
  if (pass->epilogue.count) {
    Vector values[MAX_SUMS];
    UNROLLED for (int i = 0; i < count; i++) values[i] = sums[i];
    if (filters == 1 && height == 1) {
      apply_steps(&pass->epilogue, first_filter, pass->position, plane_of(pass->result, first_filter), values, count);
      return;
    }
    const Block block = {first_filter,  min_int(filters, pass->filters - first_filter), height, width, pass->position,
                         pass->row_step};
    apply_steps_to_block(&pass->epilogue, &block, values);
    UNROLLED for (int i = 0; i < count; i++) sums[i] = values[i];
  }
  store_sums(filters, height, width, pass, first_filter, sums);
}
#endif

INLINE void accumulate(Loop loop, int filters, int height, int width, const Pass *pass) {
  const int cells = height * width, count = filters * cells, sets = sum_sets(count);
  const char *source = pass->source;
  const ptrdiff_t step = loop == LOOP_PATTERNS ? width + 2 : pass->source_step;
  const uint16_t *codes = pass->packed_weights.codes;
  const Element *weights = pass->packed_weights.weights;
  Prefetches *prefetches = pass->prefetches->count ? pass->prefetches : NULL;
  for (int rows = pass->packed_weights.rows; rows > 0; rows--) {
    const int filter = *codes++;
    const uint16_t *counts = codes;
    codes += loop == LOOP_PATTERNS ? CLASS_COUNT + 1 : 1 + HAS_WIDE_ENTRIES(loop, filters);

    if (__builtin_expect(prefetches != NULL, false)) prefetches = prefetch_some(prefetches);

    Vector sums[MAX_SUMS], *stored = pass->sums + filter * cells;
    UNROLLED for (int i = count; i < sets * count; i++) sums[i] = (Vector){0};
    if (pass->starts) {
      UNROLLED for (int i = 0; i < count; i++) sums[i] = splat(weights[i / cells]);
      weights += filters;
    } else {
      UNROLLED for (int i = 0; i < count; i++) sums[i] = stored[i];
    }

    // Each pass of a loop locates the next one's first input, which an in-order core would have to wait for.
    const Vector *next = locate(loop, source, step, *codes);
    UNROLLED for (int kind = 0; kind < (loop == LOOP_PATTERNS ? CLASS_COUNT : 0); kind++) {
      ROLLED for (size_t left = *counts++; left; left--, weights += CLASS_TAPS) {
        const Four four = load_four(weights);
        const Vector *first = next, *second = locate(loop, source, step, codes[1]);
        next = locate(loop, source, step, *(codes += TAP_GROUPS));
        add_tap_group(height, width, kind, 0, first, four, sums);
        add_tap_group(height, width, kind, 1, second, four, sums);
      }
    }
    ROLLED for (size_t left = HAS_WIDE_ENTRIES(loop, filters) ? *counts++ : 0; left; left--, weights++) {
      const Vector *inputs = next;
      next = locate(loop, source, step, *++codes);
      UNROLLED for (int cell = 0; cell < cells; cell++) {
        sums[cell] = multiply_add_any(sums[cell], inputs[cell / width * step + cell % width], splat(*weights));
      }
    }
    size_t left = *counts;
#if defined(NEON_SDOT)
    if (filters == QUAD && sets == 1 && left >= FEWEST_I8MM_ENTRIES && pass->staging.packed->has_i8mm) {
      swap_halves(cells, sums);
      ROLLED for (; left >= 2; left -= 2, weights += 2 * QUAD) {
        const Vector *first = next, *second = locate(loop, source, step, codes[1]);
        next = locate(loop, source, step, *(codes += 2));
        add_entry_pair(height, width, first, second, step, weights, sums);
      }
      swap_halves(cells, sums);
    }
#endif
    ROLLED for (; left >= (size_t)sets; left -= sets) {
      UNROLLED for (int set = 0; set < sets; set++, weights += filters) {
        const Vector *inputs = next;
        next = locate(loop, source, step, *++codes);
        add_entry(filters, height, width, inputs, step, weights, sums + set * count);
      }
    }
    ROLLED for (; sets > 1 && left; left--, weights += filters) {
      add_entry(filters, height, width, locate(loop, source, step, *codes++), step, weights, sums);
    }
    UNROLLED for (int i = count; i < sets * count; i++) sums[i % count] += sums[i];

    if (pass->ends) {
      end_row(filters, height, width, pass, filter, sums);
      continue;
    }
    UNROLLED for (int i = 0; i < count; i++) stored[i] = sums[i];
  }
}
