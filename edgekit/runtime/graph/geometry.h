// Sizes, sliding windows and ranges, which every part of the runtime shares.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A quad is four neighbouring channels of int8, which fill one 32-bit lane.
enum { MAX_SIDE = 7, MAX_TAPS = MAX_SIDE * MAX_SIDE, MAX_STRIDE = 8, MAX_DILATION = 64, QUAD = 4 };

typedef struct {
  int height, width, channels;
} Extent;

// How a convolution or a pool moves over its input. Padding below and to the right follows from the output's extent.
typedef struct {
  int height, width, stride_y, stride_x, dilation_y, dilation_x, pad_top, pad_left;
} Slide;

#define ONE_PIXEL ((Slide){1, 1, 1, 1, 1, 1})

// In int8 the ends are stored values.
typedef struct {
  float low, high;
} Range;

#define UNBOUNDED ((Range){-INFINITY, INFINITY})

// real = scale * (stored - zero_point). All zero for floats.
typedef struct {
  float scale;
  int zero_point;
} Quantisation;

static inline int divide_up(int total, int part) { return (total + part - 1) / part; }
static inline int round_up(int total, int part) { return divide_up(total, part) * part; }
static inline int min_int(int a, int b) { return a < b ? a : b; }
static inline int max_int(int a, int b) { return a > b ? a : b; }
static inline double max_double(double a, double b) { return a > b ? a : b; }

// Where one of `parts` nearly equal shares starts.
static inline int share_start(int64_t total, int part, int parts) { return (int)(total * part / parts); }

static inline size_t extent_size(Extent extent) { return (size_t)extent.height * extent.width * extent.channels; }
static inline int tap_count(Slide slide) { return slide.height * slide.width; }
static inline bool is_dilated(Slide slide) { return slide.dilation_y > 1 || slide.dilation_x > 1; }

// The pixels from a window's first tap to its last.
static inline int reach_of(int size, int dilation) { return (size - 1) * dilation + 1; }
static inline int reach_down(Slide slide) { return reach_of(slide.height, slide.dilation_y); }
static inline int reach_across(Slide slide) { return reach_of(slide.width, slide.dilation_x); }

static inline float clamp(float value, Range range) {
  return value < range.low ? range.low : value > range.high ? range.high : value;
}

static inline bool same_quantisation(Quantisation a, Quantisation b) {
  return a.scale == b.scale && a.zero_point == b.zero_point;
}

static inline double real_value(int stored, Quantisation of) { return (double)of.scale * (stored - of.zero_point); }

// Ties go away from zero, and a NaN to the least value.
static inline int8_t quantise(double real, Quantisation to) {
  const double steps = real / to.scale, bounded = steps > 256 ? 256 : steps > -256 ? steps : -256;
  return (int8_t)min_int(INT8_MAX, max_int(INT8_MIN, (int)(bounded + (bounded < 0 ? -0.5 : 0.5)) + to.zero_point));
}

static inline Range chain_ranges(Range first, Range second) {
  return (Range){clamp(first.low, second), clamp(first.high, second)};
}
