// The inner loops of matrix products. In the sparse one (matrix.h), each 128 bits of a vector hold one row's sums for a
// panel.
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

static void sum_slice(const SliceColumn *column, const SliceColumn *end, const float *panel, const float *biases,
                      float *results) {
  Vector sums[GROUPS][PANEL_WIDTH];
  UNROLLED for (int group = 0; group < GROUPS; group++) {
    UNROLLED for (int lane = 0; lane < PANEL_WIDTH; lane++) sums[group][lane] =
        spread_lane(load(biases + group * LANES), lane);
  }
  ROLLED for (; column < end; column++) {
    UNROLLED for (int group = 0; group < GROUPS; group++) {
      const Vector weights = load(column->weights + group * LANES);
      UNROLLED for (int lane = 0; lane < PANEL_WIDTH; lane++) {
        const Vector inputs = load_columns(panel, column->places + group * LANES + lane);
        sums[group][lane] = multiply_add(sums[group][lane], inputs, spread_lane(weights, lane));
      }
    }
  }
  UNROLLED for (int row = 0; row < SLICE_ROWS; row++) {
    const Vector sum = sums[row / LANES][row % PANEL_WIDTH];
    memcpy(results + row * PANEL_WIDTH, (const float *)&sum + row % LANES / PANEL_WIDTH * PANEL_WIDTH, sizeof(Column));
  }
}

enum { DENSE_ROWS = 4, DENSE_VECTORS = 3 };

// Reads the weights where they lie, so that a large classifier takes no memory of its own. `vectors` is a constant.
INLINE void multiply_block(const Weights *weights, int first, int end, int vectors, const float *inputs,
                           float *result) {
  const size_t columns = (size_t)weights->channels;
  const float *rows[DENSE_ROWS];
  UNROLLED for (int i = 0; i < DENSE_ROWS; i++) {
    rows[i] = (const float *)weights->values + min_int(first + i, end - 1) * columns;
  }
  Vector sums[DENSE_VECTORS][DENSE_ROWS] = {0};
  size_t column = 0;
  for (; column + LANES <= columns; column += LANES) {
    UNROLLED for (int i = 0; i < DENSE_ROWS; i++) {
      const Vector row = load(rows[i] + column);
      // The same place in the next rows. A core fetches ahead by itself only within a page.
      __builtin_prefetch((const void *)((uintptr_t)(rows[i] + column) + DENSE_ROWS * columns * sizeof(float)), 0, 2);
      UNROLLED for (int j = 0; j < vectors; j++) sums[j][i] += row * load(inputs + j * columns + column);
    }
  }
  UNROLLED for (int j = 0; j < vectors; j++) {
    UNROLLED for (int i = 0; i < DENSE_ROWS; i++) {
      if (first + i >= end) continue;
      float sum = bias_of(weights, first + i) + sum_lanes(sums[j][i]);
      ROLLED for (size_t rest = column; rest < columns; rest++) sum += rows[i][rest] * inputs[j * columns + rest];
      result[(size_t)j * weights->filters + first + i] = sum;
    }
  }
}

static void multiply_rows(const Weights *weights, int first, int end, const float *inputs, int batch, float *result) {
  for (int row = first; row < end; row += DENSE_ROWS)
    for (size_t vector = 0; vector < (size_t)batch;) {
      const float *from = inputs + vector * weights->channels;
      float *to = result + vector * weights->filters;
      const bool has_several = vector + DENSE_VECTORS <= (size_t)batch;
      if (has_several) multiply_block(weights, row, end, DENSE_VECTORS, from, to);
      else multiply_block(weights, row, end, 1, from, to);
      vector += has_several ? DENSE_VECTORS : 1;
    }
}
