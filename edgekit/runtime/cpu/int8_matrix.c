#include "int8_matrix.h"

#include "elements.h"
#include "rescale.h"

static inline int8_t byte_at(const Weights *weights, int index, int part) {
  if (weights->storage == STORED_INT8) return ((const int8_t *)weights->values)[index];
  return part_of(((const int16_t *)weights->values)[index], part);
}

// The most quads that are not all zero in any of the slice's filters.
static int longest_row(const Weights weights, int first, int end) {
  int longest = 0;
  for (int row = first; row < min_int(end, weights.filters); row++) {
    int count = 0;
    for (int part = 0; part < part_count(&weights); part++)
      for (int i = row_start(&weights, row), stop = row_start(&weights, row + 1), last = -1; i < stop; i++) {
        const int quad = channel_at(&weights, row, i) >> 2;
        const bool is_new = (byte_at(&weights, i, part) != 0) & (quad != last);
        count += is_new;
        last = is_new ? quad : last;
      }
    longest = max_int(longest, count);
  }
  return longest;
}

static void cut_slices(Int8Matrix *matrix, const Weights *weights, int lanes) {
  const int quads = divide_up(weights->channels, QUAD);
  // A second part needs places of its own. Otherwise, even in whole quads, more weights than this would be too many.
  const bool has_parts = part_count(weights) > 1;
  matrix->skips_zeros = has_parts || (double)weights->count * SPARSE_COLUMN_COST < all_weights(weights);
  for (int slice = 0; matrix->skips_zeros && slice < matrix->slices; slice++)
    matrix->starts[slice + 1] = matrix->starts[slice] + longest_row(*weights, slice * lanes, (slice + 1) * lanes);
  matrix->skips_zeros &= has_parts || matrix->starts[matrix->slices] * SPARSE_COLUMN_COST < matrix->slices * quads;
  for (int slice = 0; !matrix->skips_zeros && slice <= matrix->slices; slice++) matrix->starts[slice] = slice * quads;
}

// Returns the sum of its weights.
static int fill_lane(const Int8Matrix matrix, const Weights weights, int filter, int lanes) {
  const size_t first = (size_t)matrix.starts[filter / lanes] * lanes + filter % lanes;
  int sum = 0, column = -1;
  for (int part = 0; part < part_count(&weights); part++)
    for (int i = row_start(&weights, filter), end = row_start(&weights, filter + 1), last = -1; i < end; i++) {
      const int channel = channel_at(&weights, filter, i), quad = channel >> 2;
      const int8_t value = byte_at(&weights, i, part);
      if (!matrix.skips_zeros) column = quad;
      else if (!value) continue;
      else if (quad != last) matrix.places[first + (size_t)++column * lanes] = (uint16_t)(last = quad);
      matrix.weights[(first + (size_t)column * lanes) * QUAD + (channel & 3)] = (char)value;
      sum += value;
    }
  return sum;
}

Int8Matrix *pack_int8_matrix(Pool *pool, const Variant *variant, const Layer *layer, const Weights *weights) {
  const int lanes = variant->lanes, slices = divide_up(weights->filters, lanes);
  Int8Matrix *matrix = POOL_ARRAY(pool, Int8Matrix, 1);
  if (!matrix) return NULL;
  *matrix = (Int8Matrix){weights->filters,
                         weights->channels,
                         slices,
                         .starts = POOL_ARRAY(pool, int, slices + 1),
                         .biases = POOL_ARRAY(pool, int32_t, slices *lanes),
                         POOL_ARRAY(pool, float, slices *lanes),
                         (float)layer->quantisation.result.zero_point};
  if (!matrix->starts || !matrix->biases || !matrix->factors) return NULL;
  cut_slices(matrix, weights, lanes);
  const size_t quads = (size_t)matrix->starts[slices] * lanes;
  matrix->weights = pool_allocate(pool, quads * QUAD);
  matrix->places = POOL_ARRAY(pool, uint16_t, matrix->skips_zeros ? quads : 0);
  if (!matrix->weights || !matrix->places) return NULL;
  for (int filter = 0; filter < weights->filters; filter++) {
    put_bias((char *)&matrix->biases[filter], variant, layer, weights, filter,
             fill_lane(*matrix, *weights, filter, lanes));
    matrix->factors[filter] = filter_rescale(layer, weights, filter).factor;
  }
  return matrix;
}
