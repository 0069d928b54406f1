// A layer's weights, where they lie in the model.
#pragma once

#include "layer.h"

// Filters by taps by channels. A depthwise layer counts as one filter, with a bias and a scale for each channel.
typedef struct {
  int filters, taps, channels;
  bool is_int8;
  const void *values;
  const int *row_starts, *row_channels;  // null unless the channels are in CSR form, with a row for each tap
  size_t count;                          // of those that are not zero
  const void *bias;                      // float or int32; may be null
  const float *scales;
  bool has_one_scale;
} Weights;

// One filter with its zeros filled in. Channels are rounded up to whole quads.
typedef struct {
  int channels;
  void *values;        // taps by channels
  uint64_t *patterns;  // by channel
} Spread;

static inline float stored_value(const void *values, bool as_int8, size_t index) {
  return as_int8 ? ((const int8_t *)values)[index] : ((const float *)values)[index];
}

static inline size_t stored_count(const Weights *weights) {
  const size_t rows = (size_t)weights->filters * weights->taps;
  return weights->row_starts ? (size_t)weights->row_starts[rows] : rows * weights->channels;
}

size_t count_weights(const Weights *weights);

// False if memory runs out. Free the first of them either way.
bool allocate_spreads(const Weights *weights, Spread *spreads, int count);
static inline void *spreads_memory(const Spread *spreads) { return spreads->patterns; }

// A filter past the last is all zero. Returns the sum of its weights, in int8.
int spread_filter(const Weights *weights, int filter, const Spread *spread);
