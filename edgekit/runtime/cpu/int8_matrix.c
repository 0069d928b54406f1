#include "int8_matrix.h"

#include <stdlib.h>

#include "elements.h"
#include "rescale.h"

static void cut_slices(Int8Matrix *matrix, const Weights *weights, int lanes, const QuadList *list) {
  const int quads = divide_up(weights->channels, QUAD);
  // A second part needs places of its own. Otherwise, even in whole quads, more weights than this would be too many.
  const bool has_parts = part_count(weights) > 1;
  matrix->skips_zeros = has_parts || (double)weights->count * SPARSE_COLUMN_COST < all_weights(weights);
  for (int filter = 0; matrix->skips_zeros && filter < weights->filters; filter++) {
    int *start = &matrix->starts[filter / lanes];
    start[1] = max_int(start[1], start[0] + count_quads(weights, filter, list));
  }
  matrix->skips_zeros &= has_parts || matrix->starts[matrix->slices] * SPARSE_COLUMN_COST < matrix->slices * quads;
  for (int slice = 0; !matrix->skips_zeros && slice <= matrix->slices; slice++) matrix->starts[slice] = slice * quads;
}

static void fill_lane(const Int8Matrix matrix, const QuadList list, int filter, int lanes) {
  const size_t first = (size_t)matrix.starts[filter / lanes] * lanes + filter % lanes;
  for (int i = 0; i < list.count; i++) {
    const size_t to = first + (size_t)(matrix.skips_zeros ? i : list.places[i]) * lanes;
    matrix.weights[to] = list.quads[i];
    if (matrix.skips_zeros) matrix.places[to] = list.places[i];
  }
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
  QuadList list;
  if (!matrix->starts || !matrix->biases || !matrix->factors || !allocate_quad_list(weights, &list)) return NULL;
  cut_slices(matrix, weights, lanes, &list);
  const size_t quads = (size_t)matrix->starts[slices] * lanes;
  matrix->weights = POOL_ARRAY(pool, uint32_t, quads);
  matrix->places = POOL_ARRAY(pool, uint16_t, matrix->skips_zeros ? quads : 0);
  const bool has_memory = matrix->weights && matrix->places;
  for (int filter = 0; has_memory && filter < weights->filters; filter++) {
    list_quads(weights, filter, &list);
    fill_lane(*matrix, list, filter, lanes);
    put_bias((char *)&matrix->biases[filter], variant, layer, weights, filter, list.sum);
    matrix->factors[filter] = filter_rescale(layer, weights, filter).factor;
  }
  free(list.quads);
  return has_memory ? matrix : NULL;
}
