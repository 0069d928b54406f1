#include "channel_last.h"

#define LANES 4
#include "vector.h"

enum { VECTORS_AT_ONCE = 4 };

// The maximum over `rows` by `columns` pixels, starting from `least`.
static void pool_pixel(const Pool *pool, const float *corner, int rows, int columns, float least, float *output) {
  const int channels = pool->input.channels;
  const size_t row_floats = (size_t)pool->input.width * channels;
  const Range range = pool->range;
  int channel = 0;
  for (; channel + VECTORS_AT_ONCE * LANES <= channels; channel += VECTORS_AT_ONCE * LANES) {
    Vector largest[VECTORS_AT_ONCE];
    UNROLLED for (int i = 0; i < VECTORS_AT_ONCE; i++) largest[i] = splat(least);
    for (int y = 0; y < rows; y++)
      for (int x = 0; x < columns; x++) {
        const float *pixel = corner + y * row_floats + (size_t)x * channels + channel;
        UNROLLED for (int i = 0; i < VECTORS_AT_ONCE; i++) largest[i] = larger(largest[i], load(pixel + i * LANES));
      }
    UNROLLED for (int i = 0; i < VECTORS_AT_ONCE; i++)
        store(output + channel + i * LANES, clamp_vector(largest[i], range));
  }
  for (; channel < channels; channel++) {
    float largest = least;
    for (int y = 0; y < rows; y++)
      for (int x = 0; x < columns; x++) {
        const float value = corner[y * row_floats + (size_t)x * channels + channel];
        largest = largest > value ? largest : value;
      }
    output[channel] = clamp(largest, range);
  }
}

void max_pool_row(const Pool *pool, const float *input, float *output, int row) {
  const Slide slide = pool->slide;
  const Extent extent = pool->input;
  const int top = row * slide.stride_y - slide.pad_top, first_y = max_int(top, 0);
  const int rows = min_int(top + slide.height, extent.height) - first_y;
  for (int x = 0; x < pool->output.width; x++) {
    const int left = x * slide.stride_x - slide.pad_left, first_x = max_int(left, 0);
    const int columns = min_int(left + slide.width, extent.width) - first_x;
    const float least = rows < slide.height || columns < slide.width ? pool->padding : -INFINITY;
    const size_t corner = rows > 0 && columns > 0 ? (size_t)first_y * extent.width + first_x : 0;
    pool_pixel(pool, input + corner * extent.channels, rows, columns, least,
               output + ((size_t)row * pool->output.width + x) * extent.channels);
  }
}

void add_and_clamp_row(Extent extent, Range range, const float *input, const float *addend, float *output, int row) {
  const size_t row_floats = (size_t)extent.width * extent.channels;
  for (size_t i = row * row_floats; i < (row + 1) * row_floats; i++)
    output[i] = clamp(addend ? input[i] + addend[i] : input[i], range);
}
