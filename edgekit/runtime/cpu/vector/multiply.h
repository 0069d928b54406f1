// The inner loop of a sparse matrix product (matrix.h). Each 128 bits of a vector hold one row's sums for a panel.
#pragma once

#include "cpu/matrix.h"
#include "vector.h"

enum { GROUPS = SLICE_ROWS / LANES };

typedef float Column __attribute__((vector_size(PANEL_WIDTH * sizeof(float))));

INLINE Column load_column(const float *panel, uint16_t place) {
  Column column;
  memcpy(&column, (const char *)panel + (size_t)place * OFFSET_BYTES, sizeof column);
  return column;
}

// Part N of the result is the column at places[4 * N].
INLINE Vector load_columns(const float *panel, const uint16_t *places) {
#define PAIR(at) \
  __builtin_shufflevector(load_column(panel, places[at]), load_column(panel, places[at + 4]), 0, 1, 2, 3, 4, 5, 6, 7)
#if LANES == 4
  return load_column(panel, *places);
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
  UNROLLED for (int i = 0; i < LANES; i++) spread[i] = values[i / PANEL_WIDTH * PANEL_WIDTH + lane];
  return spread;
}

static void sum_slice(const SliceColumn *slice_column, const SliceColumn *end, const float *panel, const float *biases,
                      Range range, float *results) {
  Vector sums[GROUPS][PANEL_WIDTH];
  UNROLLED for (int group = 0; group < GROUPS; group++) {
    UNROLLED for (int lane = 0; lane < PANEL_WIDTH; lane++) sums[group][lane] =
        spread_lane(load(biases + group * LANES), lane);
  }
  ROLLED for (; slice_column < end; slice_column++) {
    UNROLLED for (int group = 0; group < GROUPS; group++) {
      const Vector weights = load(slice_column->weights + group * LANES);
      UNROLLED for (int lane = 0; lane < PANEL_WIDTH; lane++) {
        const Vector inputs = load_columns(panel, slice_column->places + group * LANES + lane);
        sums[group][lane] = multiply_add(sums[group][lane], inputs, spread_lane(weights, lane));
      }
    }
  }
  UNROLLED for (int row = 0; row < SLICE_ROWS; row++) {
    const Vector bounded = bound(sums[row / LANES][row % PANEL_WIDTH], to_bounds(range));
    memcpy(results + row * PANEL_WIDTH, (const float *)&bounded + row % LANES / PANEL_WIDTH * PANEL_WIDTH,
           sizeof(Column));
  }
}
