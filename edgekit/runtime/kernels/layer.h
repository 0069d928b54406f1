// What a layer computes, apart from how.
//
//   filter  the weights of one output channel
//   kernel  a filter's weights for one input channel
//   tap     one weight of a kernel, numbered row by row
//   shape   which of a kernel's taps are not zero, one bit each
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_TAPS = 9 };

typedef struct {
  int height, width, channels;
} Extent;

// How a convolution or a pool moves over its input. Padding below and to the right follows from the output's extent.
typedef struct {
  int height, width, stride_y, stride_x, pad_top, pad_left;
} Slide;

// Activations are all clamps.
typedef struct {
  float low, high;
} Range;

#define UNBOUNDED ((Range){-INFINITY, INFINITY})

typedef struct {
  int channel;
  uint16_t shape;
  float weights[MAX_TAPS];
} Kernel;

// The kernels that are not all zero. Filter f has those from first[f] up to first[f + 1], by rising channel.
typedef struct {
  int *first;
  Kernel *kernels;
  float *bias;
} Filters;

// output = pool(clamp(clamp(convolution + bias, before_add) + residual, after_add))
typedef struct {
  Extent input, output;  // the output before pooling, which is also the residual's extent
  Slide slide;
  Range before_add, after_add;
  bool adds;
  bool pools;  // the maximum of each 2x2 square, dropping an odd last row or column
} Conv;

typedef struct {
  Extent input, output;
  Slide slide;
  float padding;  // the value outside the input
  Range range;
} Pool;

static inline int divide_up(int total, int part) { return (total + part - 1) / part; }
static inline int min_int(int a, int b) { return a < b ? a : b; }
static inline int max_int(int a, int b) { return a > b ? a : b; }

static inline size_t extent_size(Extent extent) { return (size_t)extent.height * extent.width * extent.channels; }

static inline float clamp(float value, Range range) {
  return value < range.low ? range.low : value > range.high ? range.high : value;
}

static inline Range chain_ranges(Range first, Range second) {
  return (Range){clamp(first.low, second), clamp(first.high, second)};
}

static inline Extent conv_result(const Conv *conv) {
  const int shrink = conv->pools ? 2 : 1;
  return (Extent){conv->output.height / shrink, conv->output.width / shrink, conv->output.channels};
}
