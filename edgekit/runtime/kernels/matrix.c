#include "matrix.h"

#include <stdlib.h>
#include <string.h>

// A row's stored values are those from `first` to `end`. Some may be zero.
typedef struct {
  int first, end;
} Stored;

static Stored stored_row(const Weights *weights, int row) {
  if (weights->row_starts) return (Stored){weights->row_starts[row], weights->row_starts[row + 1]};
  return (Stored){row * weights->channels, (row + 1) * weights->channels};
}

static int column_of(const Weights *weights, Stored row, int index) {
  return weights->row_starts ? weights->row_channels[index] : index - row.first;
}

static int descending(const void *a, const void *b) {
  const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
  return (left < right) - (left > right);
}

static bool sort_rows(const Weights *weights, PackedMatrix *matrix) {
  const float *values = weights->values;
  uint32_t *ranks = malloc(weights->filters * sizeof *ranks);  // a row's length above its number
  if (!ranks) return false;
  for (int row = 0; row < weights->filters; row++) {
    const Stored stored = stored_row(weights, row);
    uint32_t length = 0;
    for (int i = stored.first; i < stored.end; i++) length += values[i] != 0;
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
  const float *values = weights->values;
  for (int lane = 0, rank = slice * SLICE_ROWS; lane < SLICE_ROWS; lane++, rank++) {
    Rung *rung = matrix->rungs + matrix->starts[slice];
    const Stored row = rank < weights->filters ? stored_row(weights, matrix->order[rank]) : (Stored){0};
    for (int i = row.first; i < row.end; i++) {
      if (values[i] == 0) continue;
      rung->weights[lane] = values[i];
      rung++->places[lane] = (uint16_t)(column_of(weights, row, i) * PLACES_PER_COLUMN);
    }
    for (; rung < matrix->rungs + matrix->starts[slice + 1]; rung++) {
      rung->weights[lane] = 0;
      rung->places[lane] = (uint16_t)(weights->channels * PLACES_PER_COLUMN);
    }
  }
}

bool pack_matrix(const Weights *weights, PackedMatrix *matrix) {
  const int slices = divide_up(weights->filters, SLICE_ROWS);
  *matrix = (PackedMatrix){slices, malloc(weights->filters * sizeof(uint16_t)), calloc(slices + 1u, sizeof(int))};
  if (!matrix->order || !matrix->starts || !sort_rows(weights, matrix)) return false;
  void *rungs;
  if (posix_memalign(&rungs, 64, (matrix->starts[slices] + 1u) * sizeof(Rung))) return false;
  matrix->rungs = rungs;
  for (int slice = 0; slice < slices; slice++) fill_slice(weights, matrix, slice);
  return true;
}

void free_matrix(PackedMatrix *matrix) {
  free(matrix->order);
  free(matrix->starts);
  free(matrix->rungs);
}

static size_t bundle_floats(const Weights *weights) { return (weights->channels + 1u) * BUNDLE; }

size_t bundles_bytes(const Weights *weights, int batch) {
  return divide_up(batch, BUNDLE) * bundle_floats(weights) * sizeof(float);
}

void make_bundles(const Product *product, float *bundles) {
  const int columns = product->weights->channels;
  for (int first = 0; first < product->batch; first += BUNDLE, bundles += bundle_floats(product->weights)) {
    // Spare lanes repeat the last vector.
    const float *vectors[BUNDLE];
    for (int i = 0; i < BUNDLE; i++)
      vectors[i] = product->inputs + (size_t)min_int(first + i, product->batch - 1) * columns;
    for (int column = 0; column < columns; column++)
      for (int i = 0; i < BUNDLE; i++) bundles[column * BUNDLE + i] = vectors[i][column];
    memset(bundles + columns * BUNDLE, 0, BUNDLE * sizeof *bundles);
  }
}

static float bias_of(const Weights *weights, int row) {
  return weights->bias ? ((const float *)weights->bias)[row] : 0;
}

void multiply_slice(const Variant *variant, const PackedMatrix *matrix, const Product *product, const float *bundles,
                    int slice) {
  const Weights *weights = product->weights;
  const uint16_t *rows = matrix->order + slice * SLICE_ROWS;
  const int row_count = min_int(SLICE_ROWS, weights->filters - slice * SLICE_ROWS);
  float biases[SLICE_ROWS] = {0}, sums[SLICE_ROWS][BUNDLE];
  for (int i = 0; i < row_count; i++) biases[i] = bias_of(weights, rows[i]);
  for (int first = 0; first < product->batch; first += BUNDLE, bundles += bundle_floats(weights)) {
    variant->sum_rungs(matrix->rungs + matrix->starts[slice], matrix->rungs + matrix->starts[slice + 1], bundles,
                       biases, product->range, *sums);
    for (int vector = first; vector < min_int(first + BUNDLE, product->batch); vector++) {
      float *result = product->result + (size_t)vector * weights->filters;
      for (int i = 0; i < row_count; i++) result[rows[i]] = sums[i][vector - first];
    }
  }
}

void multiply_plainly(const Product *product) {
  const Weights *weights = product->weights;
  const float *values = weights->values;
  for (size_t vector = 0; vector < (size_t)product->batch; vector++)
    for (int row = 0; row < weights->filters; row++) {
      const Stored stored = stored_row(weights, row);
      double sum = bias_of(weights, row);
      for (int i = stored.first; i < stored.end; i++)
        if (values[i] != 0)
          sum += values[i] * product->inputs[vector * weights->channels + column_of(weights, stored, i)];
      product->result[vector * weights->filters + row] = clamp((float)sum, product->range);
    }
}

void expand_row(const Weights *weights, int row, float *values) {
  const Stored stored = stored_row(weights, row);
  memset(values, 0, weights->channels * sizeof *values);
  for (int i = stored.first; i < stored.end; i++)
    values[column_of(weights, stored, i)] = ((const float *)weights->values)[i];
}

// The call, and cutting XNNPACK's part of the graph in two.
static const double ENTRY_COST = 1500;
static const size_t NEAR_CACHE_BYTES = 32 << 10, FAR_CACHE_BYTES = 512 << 10;

double sparse_product_cost(const Variant *variant, const Weights *weights, int batch) {
  const bool stays_near = bundle_floats(weights) * sizeof(float) <= NEAR_CACHE_BYTES;
  const double per_weight = (variant->lanes > 4 ? 0.8 : 1.1) * (stays_near ? 1 : 2);
  // The longest slice may be mostly padding.
  const double padding = SLICE_ROWS * (double)weights->count / weights->filters;
  const double per_bundle =
      per_weight * ((double)weights->count + padding) + 2.0 * (weights->filters + weights->channels);
  return ENTRY_COST + divide_up(batch, BUNDLE) * per_bundle + (double)batch * weights->filters;
}

// With a small batch, the time goes into reading the weights.
double dense_product_cost(const Variant *variant, const Weights *weights, int batch) {
  const double all = (double)weights->filters * weights->channels, arithmetic = batch / (2.0 * variant->lanes);
  const double reading = all * sizeof(float) > FAR_CACHE_BYTES ? 0.18 : 0.08;
  return all * (arithmetic > reading ? arithmetic : reading);
}
