// What a layer computes, apart from how.
//
//   filter  the weights of one output channel
//   kernel  a filter's weights for one input channel
//   tap     one weight of a kernel, numbered row by row
//   pattern   which of a kernel's taps are not zero, one bit each
//   quad    four neighbouring channels of int8, which fill one 32-bit lane
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_SIDE = 7, MAX_TAPS = MAX_SIDE * MAX_SIDE, MAX_STRIDE = 2, QUAD = 4 };

typedef struct {
  int height, width, channels;
} Extent;

// How a convolution or a pool moves over its input. Padding below and to the right follows from the output's extent.
typedef struct {
  int height, width, stride_y, stride_x, pad_top, pad_left;
} Slide;

// Activations are all clamps. In int8 the ends are stored values.
typedef struct {
  float low, high;
} Range;

#define UNBOUNDED ((Range){-INFINITY, INFINITY})

// real = scale * (stored - zero_point). All zero for floats.
typedef struct {
  float scale;
  int zero_point;
} Quantisation;

// An addition or an activation by itself is a max-pool of one pixel.
typedef enum { CONVOLUTION, DEPTHWISE, MAX_POOL } Operation;

// result = pool(clamp(clamp(operation(input), before_add) + residual, after_add))
typedef struct {
  Operation operation;
  Extent input, output;  // the output before pooling, which is also the residual's extent
  Slide slide;
  float padding;  // the stored value outside the input
  Range before_add, after_add;
  bool adds;
  bool pools;  // the maximum of each 2x2 square, dropping an odd last row or column; only after a CONVOLUTION
  struct {
    Quantisation input, before_add, residual, result;
  } quantisation;
} Layer;

static inline int divide_up(int total, int part) { return (total + part - 1) / part; }
static inline int round_up(int total, int part) { return divide_up(total, part) * part; }
static inline int min_int(int a, int b) { return a < b ? a : b; }
static inline int max_int(int a, int b) { return a > b ? a : b; }

static inline size_t extent_size(Extent extent) { return (size_t)extent.height * extent.width * extent.channels; }
static inline int tap_count(Slide slide) { return slide.height * slide.width; }
static inline bool is_int8(const Layer *layer) { return layer->quantisation.input.scale > 0; }

static inline float clamp(float value, Range range) {
  return value < range.low ? range.low : value > range.high ? range.high : value;
}

static inline Range chain_ranges(Range first, Range second) {
  return (Range){clamp(first.low, second), clamp(first.high, second)};
}

// The one clamp that is left when there is no addition between the two.
static inline Range last_range(const Layer *layer) {
  return layer->adds ? layer->after_add : chain_ranges(layer->before_add, layer->after_add);
}

static inline Extent result_extent(const Layer *layer) {
  const int shrink = layer->pools ? 2 : 1;
  return (Extent){layer->output.height / shrink, layer->output.width / shrink, layer->output.channels};
}
