// A layer's weights, where they lie in the model.
//
//   filter   the weights of one output channel
//   kernel   a filter's weights for one input channel
//   tap      one weight of a kernel, numbered row by row
//   pattern  which of a kernel's taps are not zero, one bit each
#pragma once

#include "geometry.h"
#include "pool.h"

typedef enum {
  STORED_FLOAT32,
  STORED_FLOAT16,
  STORED_SCALED,  // int8 that stands for floats, in a layer whose activations are floats
  STORED_INT8,
  STORED_INT16,  // uint8 less its zero point, which int8 kernels take in two parts
} Storage;

enum { LARGEST_IN_TWO_PARTS = 2 * INT8_MAX };

// Filters by taps by channels. A depthwise layer counts as one filter, with a bias and a scale for each channel.
typedef struct {
  int filters, taps, channels;
  Storage storage;
  const void *values;
  const int *row_starts, *row_channels;  // null unless the channels are in CSR form, with a row for each tap
  int block_shift;                       // each of those is a block of 2 to this power channels, and counts in blocks
  size_t count;                          // of those that are not zero
  const void *bias;                      // float32 or int32; may be null
  const float *scales;
  bool has_one_scale;
  bool is_hybrid;  // the host would quantise the activations as it runs, and multiply in int8
} Weights;

// One filter with its zeros filled in, as float32 or int8. Channels are rounded up to whole quads.
typedef struct {
  int channels;
  void *values;        // taps by channels
  uint64_t *patterns;  // by channel
} Spread;

// A cast would need a helper from a compiler library that the Android build does not link.
static inline float widen_half(uint16_t half) {
  union {
    uint32_t bits;
    float real;
  } wide = {(uint32_t)(half & 0x7fff) << 13};
  if ((half & 0x7c00) == 0x7c00) wide.bits |= 0x7f800000;
  else if (half & 0x7c00) wide.bits += (127 - 15) << 23;
  else wide.real = (float)(half & 0x3ff) * 0x1p-24f;
  wide.bits |= (uint32_t)(half & 0x8000) << 16;
  return wide.real;
}

static inline size_t storage_bytes(Storage storage) {
  return storage == STORED_FLOAT32 ? 4 : storage == STORED_FLOAT16 || storage == STORED_INT16 ? 2 : 1;
}

static inline float stored_value(const void *values, Storage storage, size_t index) {
  if (storage == STORED_FLOAT16) return widen_half(((const uint16_t *)values)[index]);
  if (storage == STORED_INT16) return ((const int16_t *)values)[index];
  return storage == STORED_FLOAT32 ? ((const float *)values)[index] : ((const int8_t *)values)[index];
}

static inline float filter_scale(const Weights *weights, int filter) {
  return weights->scales ? weights->scales[weights->has_one_scale ? 0 : filter] : 1;
}

// What the layer multiplies by: a real number if its activations are, and otherwise a whole one.
static inline float weight_at(const Weights *weights, int filter, size_t index) {
  const float value = stored_value(weights->values, weights->storage, index);
  return weights->storage == STORED_SCALED ? value * filter_scale(weights, filter) : value;
}

static inline bool has_int8_weights(const Weights *weights) { return weights->storage >= STORED_INT8; }
static inline int part_count(const Weights *weights) { return weights->storage == STORED_INT16 ? 2 : 1; }

static inline int8_t part_at(const Weights *weights, int index, int part) {
  if (weights->storage == STORED_INT8) return ((const int8_t *)weights->values)[index];
  const int weight = ((const int16_t *)weights->values)[index], first = max_int(-INT8_MAX, min_int(INT8_MAX, weight));
  return (int8_t)(part ? weight - first : first);
}

static inline double all_weights(const Weights *weights) {
  return (double)weights->filters * weights->taps * weights->channels;
}

// A row is one tap of one filter. Its stored values, of which some may be zero, end where the next row's start.
static inline int row_start(const Weights *weights, int row) {
  return weights->row_starts ? weights->row_starts[row] << weights->block_shift : row * weights->channels;
}

static inline int channel_at(const Weights *weights, int row, int index) {
  const int shift = weights->block_shift;
  if (!weights->row_starts) return index - row * weights->channels;
  return weights->row_channels[index >> shift] << shift | (index & ((1 << shift) - 1));
}

static inline size_t stored_count(const Weights *weights) {
  return (size_t)row_start(weights, weights->filters * weights->taps);
}

size_t count_weights(const Weights *weights);

static inline bool is_stored_in_quads(const Weights *weights) {
  return weights->storage == STORED_INT8 && weights->block_shift == 2;
}

// A row's quads of int8, part after part: those that the file stores as blocks, or else those that are not all zero.
typedef struct {
  uint16_t *places;
  uint32_t *quads;
  int count, sum;
} QuadList;

void list_quads(const Weights *weights, int row, QuadList *list);
int count_quads(const Weights *weights, int row, const QuadList *room);
// False if memory runs out. Free `quads` either way.
bool allocate_quad_list(const Weights *weights, QuadList *list);

// Makes weights in CSR form, one row after another.
typedef struct {
  Weights weights;
  char *values;
  int *row_starts, *row_channels, row_count;
} CsrWriter;

// `shape` gives all but the values, of which there will be at most `most`. False if memory runs out.
bool open_csr(CsrWriter *writer, Pool *pool, Weights shape, size_t most);
// Copies one of `from`'s stored values, unless it is zero. A row's channels must rise.
void copy_to_csr(CsrWriter *writer, const Weights *from, size_t index, int channel);
void end_csr_row(CsrWriter *writer);

// False if memory runs out. Free the first of them either way.
bool allocate_spreads(const Weights *weights, Spread *spreads, int count);
static inline void *spreads_memory(const Spread *spreads) { return spreads->patterns; }

// A filter past the last is all zero. Returns the sum of its weights, in int8.
int spread_part(const Weights *weights, int filter, int part, const Spread *spread);
static inline void spread_filter(const Weights *weights, int filter, const Spread *spread) {
  spread_part(weights, filter, 0, spread);
}
