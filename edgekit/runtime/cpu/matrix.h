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

// One weight from each row of a slice.
struct SliceColumn {
  float weights[SLICE_ROWS];
  uint16_t places[SLICE_ROWS];
};

typedef struct {
  int slice_count;
  uint16_t *order;  // the rows, longest first
  int *starts;      // each slice's first column, and then the number of columns
  SliceColumn *slice_columns;
} PackedMatrix;

// result = clamp(inputs x weights' + bias), for `batch` rows of inputs.
typedef struct {
  const Weights *weights;
  Range range;
  int batch;
  const float *inputs;
  float *result;
} Product;

// False if memory runs out. Free the matrix either way.
bool pack_matrix(const Weights *weights, PackedMatrix *matrix);
void free_matrix(PackedMatrix *matrix);

size_t panels_bytes(const Weights *weights, int batch);
void make_panels(const Product *product, float *panels);
void multiply_slice(const Variant *variant, const PackedMatrix *matrix, const Product *product, const float *panels,
                    int slice);

// The specification.
void multiply_plainly(const Product *product);

// One row, with its zeros filled in.
void expand_row(const Weights *weights, int row, float *values);

// Estimates in cycles: these kernels', and XNNPACK's with the zeros left in.
double sparse_product_cost(const Variant *variant, const Weights *weights, int batch);
double dense_product_cost(const Variant *variant, const Weights *weights, int batch);
