// An int8 fully connected layer with few rows of inputs. Each lane has a filter, and a slice is a vector's worth of
// them. A column of a slice is one quad of weights from each. If enough quads are all zero, it leaves those out, and
// then each lane fetches its own quad of inputs.
#pragma once

#include "graph/layer.h"
#include "variant.h"

struct Int8Matrix {
  int filters, channels, slices;
  bool skips_zeros;
  int *starts;        // each slice's first column, and then the number of columns
  uint32_t *weights;  // by column and lane
  uint16_t *places;   // the same, if it skips zeros: which quad of the inputs
  int32_t *biases;
  float *factors, zero_point;
};

// A column takes this many times as long if its lanes fetch their own inputs.
enum { SPARSE_COLUMN_COST = 3 };

// Null if memory runs out.
Int8Matrix *pack_int8_matrix(Pool *pool, const Variant *variant, const Layer *layer, const Weights *weights);

static inline size_t int8_product_scratch(const Weights *weights) { return (size_t)round_up(weights->channels, QUAD); }
