// The inner loops of ops on channel-last tensors of float32.
#pragma once

#include "convert.h"

static void blend(float *to, const float *first, const float *second, float share_of_second, size_t count) {
  const float share_of_first = 1 - share_of_second;
  if (count < LANES) {
    ROLLED for (size_t i = 0; i < count; i++) to[i] = first[i] * share_of_first + second[i] * share_of_second;
    return;
  }
  // The last vector moves back, and does some elements again.
  for (size_t i = 0; i < count; i += LANES) {
    const size_t at = i + LANES <= count ? i : count - LANES;
    store(to + at, load(first + at) * share_of_first + load(second + at) * share_of_second);
  }
}

static void quantise_floats(int8_t *to, const float *from, size_t count, Quantisation quantisation) {
  const float inverse = 1 / quantisation.scale;
  size_t at = 0;
#if defined(__aarch64__)
  // A little core waits for each result, so four vectors go side by side.
  ROLLED for (; at + 4 * LANES <= count; at += 4 * LANES) {
    int16x4_t words[4];
    UNROLLED for (int i = 0; i < 4; i++) words[i] =
        vqmovn_s32(vcvtnq_s32_f32(load(from + at + i * LANES) * inverse + (float)quantisation.zero_point));
    vst1q_s8(to + at, vqmovn_high_s16(vqmovn_s16(vcombine_s16(words[0], words[1])), vcombine_s16(words[2], words[3])));
  }
#endif
  ROLLED for (; at + LANES <= count; at += LANES) {
    const LaneBytes bytes = nearest_bytes(load(from + at) * inverse + (float)quantisation.zero_point);
    memcpy(to + at, &bytes, sizeof bytes);
  }
  ROLLED for (; at < count; at++) to[at] = nearest_bytes(splat(from[at]) * inverse + (float)quantisation.zero_point)[0];
}

static void dequantise_bytes(float *restrict to, const int8_t *restrict from, size_t count, Quantisation quantisation) {
  for (size_t i = 0; i < count; i++) to[i] = (float)(from[i] - quantisation.zero_point) * quantisation.scale;
}

// So many rows of the source at a time fill whole cache lines of the destination.
enum { TRANSPOSED_ROWS = 32 };

static void transpose_matrix(void *destination, size_t to_step, const void *source, size_t from_step, int rows,
                             int columns) {
  float *to = destination;
  const float *from = source;
  if (rows < LANES || columns < LANES) {
    for (int column = 0; column < columns; column++)
      for (int row = 0; row < rows; row++) to[column * to_step + row] = from[row * from_step + column];
    return;
  }
  for (int first = 0; first < rows; first += TRANSPOSED_ROWS)
    for (int column = 0; column < columns; column += LANES)
      for (int row = first; row < min_int(first + TRANSPOSED_ROWS, rows); row += LANES) {
        const size_t top = (size_t)min_int(row, rows - LANES), left = (size_t)min_int(column, columns - LANES);
        Vector square[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) square[i] = load(from + (top + i) * from_step + left);
        transpose(square);
        UNROLLED for (int i = 0; i < LANES; i++) store(to + (left + i) * to_step + top, square[i]);
      }
}
