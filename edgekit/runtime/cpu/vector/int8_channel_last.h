// The inner loops of ops on channel-last tensors of int8.
#pragma once

#include "bytes.h"
#include "cpu/int8_matrix.h"

typedef uint8_t Row __attribute__((vector_size(BLOCK_BYTES)));

// As with floats (convert.h), in squares of 16 bytes.
static void transpose_bytes(void *destination, size_t to_step, const void *source, size_t from_step, int rows,
                            int columns) {
  char *to = destination;
  const char *from = source;
  if (rows < BLOCK_BYTES || columns < BLOCK_BYTES) {
    for (int column = 0; column < columns; column++)
      for (int row = 0; row < rows; row++) to[column * to_step + row] = from[row * from_step + column];
    return;
  }
  for (int row = 0; row < rows; row += BLOCK_BYTES)
    for (int column = 0; column < columns; column += BLOCK_BYTES) {
      const size_t top = (size_t)min_int(row, rows - BLOCK_BYTES),
                   left = (size_t)min_int(column, columns - BLOCK_BYTES);
      Row square[BLOCK_BYTES], zipped[BLOCK_BYTES];
      UNROLLED for (int i = 0; i < BLOCK_BYTES; i++)
          memcpy(&square[i], from + (top + i) * from_step + left, sizeof(Row));
      UNROLLED for (int round = 0; round < 4; round++) {
        UNROLLED for (int i = 0; i < 8; i++) {
          const Row a = square[i], b = square[i + 8];
          zipped[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
          zipped[2 * i + 1] =
              __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
        }
        UNROLLED for (int i = 0; i < BLOCK_BYTES; i++) square[i] = zipped[i];
      }
      UNROLLED for (int i = 0; i < BLOCK_BYTES; i++) memcpy(to + (left + i) * to_step + top, &square[i], sizeof(Row));
    }
}

INLINE Vector sum_dense_slice(const Vector *weights, int count, const Element *quads, Vector bias) {
  Vector sums[QUAD] = {bias};
  int column = 0;
  ROLLED for (; column + QUAD <= count; column += QUAD) {
    UNROLLED for (int i = 0; i < QUAD; i++) sums[i] =
        multiply_add_any(sums[i], splat(quads[column + i]), weights[column + i]);
  }
  ROLLED for (; column < count; column++) sums[0] = multiply_add_any(sums[0], splat(quads[column]), weights[column]);
  return (Vector)((Unsigned)sums[0] + (Unsigned)sums[1] + (Unsigned)sums[2] + (Unsigned)sums[3]);
}

INLINE Vector sum_sparse_slice(const Vector *weights, const uint16_t *places, int count, const Element *quads,
                               Vector sum) {
  ROLLED for (int column = 0; column < count; column++, places += LANES) {
    Vector inputs;
    UNROLLED for (int lane = 0; lane < LANES; lane++) inputs[lane] = quads[places[lane]];
    sum = multiply_add_any(sum, inputs, weights[column]);
  }
  return sum;
}

static void multiply_int8(const Int8Matrix *matrix, int first, int end, const char *inputs, char *result,
                          void *scratch) {
  uint8_t *restrict stored = scratch;
  for (int i = 0, channels = matrix->channels; i < channels; i++) stored[i] = (uint8_t)(inputs[i] + STORED_OFFSET);
  for (int slice = first; slice < end; slice++) {
    const int start = matrix->starts[slice], count = matrix->starts[slice + 1] - start;
    const Vector *weights = (const Vector *)matrix->weights + start, bias = ((const Vector *)matrix->biases)[slice];
    const Vector sums = matrix->skips_zeros
                            ? sum_sparse_slice(weights, matrix->places + (size_t)start * LANES, count, scratch, bias)
                            : sum_dense_slice(weights, count, scratch, bias);
    const LaneBytes bytes = nearest_bytes(
        __builtin_convertvector(sums, Floats) * ((const Floats *)matrix->factors)[slice] + matrix->zero_point);
    const int left = matrix->filters - slice * LANES;
    if (left >= LANES) memcpy(result + slice * LANES, &bytes, LANES);
    else memcpy(result + slice * LANES, (LaneBytes[]){bytes}, (size_t)left);
  }
}
