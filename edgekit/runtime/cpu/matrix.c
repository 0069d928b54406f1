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
    SliceColumn *slice_column = matrix->slice_columns + matrix->starts[slice];
    const Stored row = rank < weights->filters ? stored_row(weights, matrix->order[rank]) : (Stored){0};
    for (int i = row.first; i < row.end; i++) {
      if (values[i] == 0) continue;
      slice_column->weights[lane] = values[i];
      slice_column++->places[lane] = (uint16_t)(column_of(weights, row, i) * PLACES_PER_COLUMN);
    }
    for (; slice_column < matrix->slice_columns + matrix->starts[slice + 1]; slice_column++) {
      slice_column->weights[lane] = 0;
      slice_column->places[lane] = (uint16_t)(weights->channels * PLACES_PER_COLUMN);
    }
  }
}

bool pack_matrix(const Weights *weights, PackedMatrix *matrix) {
  const int slices = divide_up(weights->filters, SLICE_ROWS);
  *matrix = (PackedMatrix){slices, malloc(weights->filters * sizeof(uint16_t)), calloc(slices + 1u, sizeof(int))};
  if (!matrix->order || !matrix->starts || !sort_rows(weights, matrix)) return false;
  void *slice_columns;
  if (posix_memalign(&slice_columns, 64, (matrix->starts[slices] + 1u) * sizeof(SliceColumn))) return false;
  matrix->slice_columns = slice_columns;
  for (int slice = 0; slice < slices; slice++) fill_slice(weights, matrix, slice);
  return true;
}

void free_matrix(PackedMatrix *matrix) {
  free(matrix->order);
  free(matrix->starts);
  free(matrix->slice_columns);
}

static size_t panel_floats(const Weights *weights) { return (weights->channels + 1u) * PANEL_WIDTH; }

size_t panels_bytes(const Weights *weights, int batch) {
  return divide_up(batch, PANEL_WIDTH) * panel_floats(weights) * sizeof(float);
}

void make_panels(const Product *product, float *panels) {
  const int columns = product->weights->channels;
  for (int first = 0; first < product->batch; first += PANEL_WIDTH, panels += panel_floats(product->weights)) {
    // Spare lanes repeat the last vector.
    const float *vectors[PANEL_WIDTH];
    for (int i = 0; i < PANEL_WIDTH; i++)
      vectors[i] = product->inputs + (size_t)min_int(first + i, product->batch - 1) * columns;
    for (int column = 0; column < columns; column++)
      for (int i = 0; i < PANEL_WIDTH; i++) panels[column * PANEL_WIDTH + i] = vectors[i][column];
    memset(panels + columns * PANEL_WIDTH, 0, PANEL_WIDTH * sizeof *panels);
  }
}

static float bias_of(const Weights *weights, int row) {
  return weights->bias ? ((const float *)weights->bias)[row] : 0;
}

void multiply_slice(const Variant *variant, const PackedMatrix *matrix, const Product *product, const float *panels,
                    int slice) {
  const Weights *weights = product->weights;
  const uint16_t *rows = matrix->order + slice * SLICE_ROWS;
  const int row_count = min_int(SLICE_ROWS, weights->filters - slice * SLICE_ROWS);
  float biases[SLICE_ROWS] = {0}, sums[SLICE_ROWS][PANEL_WIDTH];
  for (int i = 0; i < row_count; i++) biases[i] = bias_of(weights, rows[i]);
  for (int first = 0; first < product->batch; first += PANEL_WIDTH, panels += panel_floats(weights)) {
    variant->sum_slice(matrix->slice_columns + matrix->starts[slice], matrix->slice_columns + matrix->starts[slice + 1],
                       panels, biases, product->range, *sums);
    for (int vector = first; vector < min_int(first + PANEL_WIDTH, product->batch); vector++) {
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
  const bool stays_near = panel_floats(weights) * sizeof(float) <= NEAR_CACHE_BYTES;
  const double per_weight = (variant->lanes > 4 ? 0.8 : 1.1) * (stays_near ? 1 : 2);
  // The longest slice may be mostly padding.
  const double padding = SLICE_ROWS * (double)weights->count / weights->filters;
  const double per_panel =
      per_weight * ((double)weights->count + padding) + 2.0 * (weights->filters + weights->channels);
  return ENTRY_COST + divide_up(batch, PANEL_WIDTH) * per_panel + (double)batch * weights->filters;
}

// With a small batch, the time goes into reading the weights.
double dense_product_cost(const Variant *variant, const Weights *weights, int batch) {
  const double all = (double)weights->filters * weights->channels, arithmetic = batch / (2.0 * variant->lanes);
  const double reading = all * sizeof(float) > FAR_CACHE_BYTES ? 0.18 : 0.08;
  return all * (arithmetic > reading ? arithmetic : reading);
}
