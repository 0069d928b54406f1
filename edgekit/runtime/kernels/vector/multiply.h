// The inner loop of a sparse matrix product (matrix.h). Each 128 bits of a vector hold one row's sums for a bundle.
#pragma once

#include "../matrix.h"
#include "vector.h"

enum { GROUPS = SLICE_ROWS / LANES };

typedef float Column __attribute__((vector_size(BUNDLE * sizeof(float))));

INLINE Column load_column(const float *bundle, uint16_t place) {
  Column column;
  memcpy(&column, (const char *)bundle + (size_t)place * OFFSET_BYTES, sizeof column);
  return column;
}

// Part N of the result is the column at places[4 * N].
INLINE Vector load_columns(const float *bundle, const uint16_t *places) {
#define PAIR(at) \
  __builtin_shufflevector(load_column(bundle, places[at]), load_column(bundle, places[at + 4]), 0, 1, 2, 3, 4, 5, 6, 7)
#if LANES == 4
  return load_column(bundle, *places);
#elif LANES == 8
  return PAIR(0);
#else
  return __builtin_shufflevector(PAIR(0), PAIR(8), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
#endif
#undef PAIR
}

// Each part is filled with one of its own lanes, which is one shuffle on x86 and none on NEON.
INLINE Vector spread_lane(Vector values, int lane) {
  Vector spread;
  UNROLLED for (int i = 0; i < LANES; i++) spread[i] = values[i / BUNDLE * BUNDLE + lane];
  return spread;
}

static void sum_rungs(const Rung *rung, const Rung *end, const float *bundle, const float *biases, Range range,
                      float *results) {
  Vector sums[GROUPS][BUNDLE];
  UNROLLED for (int group = 0; group < GROUPS; group++) {
    UNROLLED for (int lane = 0; lane < BUNDLE; lane++) sums[group][lane] =
        spread_lane(load(biases + group * LANES), lane);
  }
  ROLLED for (; rung < end; rung++) {
    UNROLLED for (int group = 0; group < GROUPS; group++) {
      const Vector weights = load(rung->weights + group * LANES);
      UNROLLED for (int lane = 0; lane < BUNDLE; lane++) {
        const Vector inputs = load_columns(bundle, rung->places + group * LANES + lane);
        sums[group][lane] = multiply_add(sums[group][lane], inputs, spread_lane(weights, lane));
      }
    }
  }
  UNROLLED for (int row = 0; row < SLICE_ROWS; row++) {
    const Vector bounded = bound(sums[row / LANES][row % BUNDLE], to_bounds(range));
    memcpy(results + row * BUNDLE, (const float *)&bounded + row % LANES / BUNDLE * BUNDLE, sizeof(Column));
  }
}
