#include "matrix.h"

#include <stdlib.h>
#include <string.h>

static int descending(const void *a, const void *b) {
  const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
  return (left < right) - (left > right);
}

static bool sort_rows(const Weights *weights, PackedMatrix *matrix) {
  uint32_t *ranks = malloc(weights->filters * sizeof *ranks);  // a row's length above its number
  if (!ranks) return false;
  for (int row = 0; row < weights->filters; row++) {
    uint32_t length = 0;
    for (int i = row_start(weights, row), end = row_start(weights, row + 1); i < end; i++)
      length += weight_at(weights, row, i) != 0;
    ranks[row] = length << 16 | (uint32_t)row;
  }
  qsort(ranks, (size_t)weights->filters, sizeof *ranks, descending);
  for (int i = 0; i < weights->filters; i++) matrix->order[i] = (uint16_t)ranks[i];
  for (int slice = 0; slice < matrix->slice_count; slice++)
    matrix->starts[slice + 1] = matrix->starts[slice] + (int)(ranks[slice * SLICE_ROWS] >> 16);
  free(ranks);
  return true;
}

static void fill_slice(const Weights *weights, const PackedMatrix *matrix, int slice) {
  for (int lane = 0, rank = slice * SLICE_ROWS; lane < SLICE_ROWS; lane++, rank++) {
    SliceColumn *column = matrix->columns + matrix->starts[slice];
    const int row = rank < weights->filters ? matrix->order[rank] : 0;
    const int end = rank < weights->filters ? row_start(weights, row + 1) : 0;
    for (int i = row_start(weights, row); i < end; i++) {
      const float value = weight_at(weights, row, i);
      if (value == 0) continue;
      column->weights[lane] = value;
      column++->places[lane] = (uint16_t)(channel_at(weights, row, i) * PLACES_PER_COLUMN);
    }
    for (; column < matrix->columns + matrix->starts[slice + 1]; column++)
      column->places[lane] = (uint16_t)(weights->channels * PLACES_PER_COLUMN);
  }
}

PackedMatrix *pack_matrix(Pool *pool, const Weights *weights) {
  const int slices = divide_up(weights->filters, SLICE_ROWS);
  PackedMatrix *matrix = POOL_ARRAY(pool, PackedMatrix, 1);
  if (!matrix) return NULL;
  *matrix = (PackedMatrix){slices, POOL_ARRAY(pool, uint16_t, weights->filters), POOL_ARRAY(pool, int, slices + 1)};
  if (!matrix->order || !matrix->starts || !sort_rows(weights, matrix)) return NULL;
  if (!(matrix->columns = POOL_ARRAY(pool, SliceColumn, matrix->starts[slices]))) return NULL;
  for (int slice = 0; slice < slices; slice++) fill_slice(weights, matrix, slice);
  return matrix;
}

size_t panel_bytes(const Weights *weights) { return (weights->channels + 1u) * PANEL_WIDTH * sizeof(float); }

static void fill_panel(const Product *product, int first, float *restrict panel) {
  const int columns = product->weights->channels;
  // Spare lanes repeat the last vector.
  const float *vectors[PANEL_WIDTH];
  for (int i = 0; i < PANEL_WIDTH; i++)
    vectors[i] = product->inputs + (size_t)min_int(first + i, product->batch - 1) * columns;
  for (int column = 0; column < columns; column++)
    for (int i = 0; i < PANEL_WIDTH; i++) panel[column * PANEL_WIDTH + i] = vectors[i][column];
  memset(panel + columns * PANEL_WIDTH, 0, PANEL_WIDTH * sizeof *panel);
}

static void multiply_slice(const Variant *variant, const PackedMatrix *matrix, const Product *product,
                           const float *panel, int first, int slice) {
  const Weights *weights = product->weights;
  const uint16_t *rows = matrix->order + slice * SLICE_ROWS;
  const int row_count = min_int(SLICE_ROWS, weights->filters - slice * SLICE_ROWS);
  float biases[SLICE_ROWS] = {0}, sums[SLICE_ROWS][PANEL_WIDTH];
  for (int i = 0; i < row_count; i++) biases[i] = bias_of(weights, rows[i]);
  variant->sum_slice(matrix->columns + matrix->starts[slice], matrix->columns + matrix->starts[slice + 1], panel,
                     biases, *sums);
  for (int vector = first; vector < min_int(first + PANEL_WIDTH, product->batch); vector++) {
    float *result = product->result + (size_t)vector * weights->filters;
    for (int i = 0; i < row_count; i++) result[rows[i]] = sums[i][vector - first];
  }
}

void multiply_slices(const Variant *variant, const PackedMatrix *matrix, const Product *product, int first, int step,
                     float *panel) {
  for (int vector = 0; vector < product->batch; vector += PANEL_WIDTH) {
    fill_panel(product, vector, panel);
    for (int slice = first; slice < matrix->slice_count; slice += step)
      multiply_slice(variant, matrix, product, panel, vector, slice);
  }
}
