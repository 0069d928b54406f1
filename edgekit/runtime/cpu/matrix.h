// A sparse matrix times a few vectors: a fully connected layer, at the batch of a beam search.
//
// Each input is stored beside those of three more vectors, so a weight costs one 128-bit load and no gather.
//
//   slice   sixteen rows of about the same length, whose sums stay in registers
//   panel  four of the batch's vectors, interleaved, and then a column of zeros for padding to read
#pragma once

#include "variant.h"
#include "graph/weights.h"

// A place is a column's offset in a panel, in units of OFFSET_BYTES, and has 16 bits.
enum { SLICE_ROWS = 16, PANEL_WIDTH = 4, PLACES_PER_COLUMN = PANEL_WIDTH * sizeof(float) / OFFSET_BYTES };
enum { MAX_MATRIX_COLUMNS = UINT16_MAX / PLACES_PER_COLUMN };

// With more rows of inputs than this, a 1x1 convolution is faster.
enum { MOST_MATRIX_ROWS = 2 * PANEL_WIDTH };

// One weight from each row of a slice.
struct SliceColumn {
  float weights[SLICE_ROWS];
  uint16_t places[SLICE_ROWS];
};

typedef struct {
  int slice_count;
  uint16_t *order;  // the rows, longest first
  int *starts;      // each slice's first column, and then the number of columns
  SliceColumn *columns;
} PackedMatrix;

// result = inputs x weights' + bias, for `batch` rows of inputs.
typedef struct {
  const Weights *weights;

  int batch;
  const float *inputs;
  float *result;
} Product;

// Null if memory runs out.
PackedMatrix *pack_matrix(Pool *pool, const Weights *weights);

size_t panel_bytes(const Weights *weights);

// Does every `step`th slice from `first` on. Slices get shorter, so threads take turns at them.
void multiply_slices(const Variant *variant, const PackedMatrix *matrix, const Product *product, int first, int step,
                     float *panel);

static inline float bias_of(const Weights *weights, int row) {
  return weights->bias ? ((const float *)weights->bias)[row] : 0;
}
