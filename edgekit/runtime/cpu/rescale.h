// From an int8 layer's 32-bit sums to steps of its output.
#pragma once

#include "graph/layer.h"

// One factor, as a float and in the fixed point of LiteRT's reference kernels.
typedef struct {
  float factor;
  int32_t multiplier;  // from a half up to one, with 31 bits after the point
  int left_shift, right_shift;
} Rescale;

static inline Rescale filter_rescale(const Layer *layer, const Weights *weights, int filter) {
  const double factor =
      layer->quantisation.input.scale * (double)filter_scale(weights, filter) / layer->quantisation.result.scale;
  uint64_t bits;
  __builtin_memcpy(&bits, &factor, sizeof bits);
  const uint64_t significand = (bits & ((1ull << 52) - 1)) | 1ull << 52, rounded = (significand + (1 << 21)) >> 22;
  const int carry = (int)(rounded >> 31), exponent = (int)(bits >> 52) - 1022 + carry;
  if (exponent < -31) return (Rescale){0};
  return (Rescale){(float)factor, (int32_t)(rounded >> carry), min_int(max_int(exponent, 0), 30),
                   max_int(-exponent, 0)};
}

// The form that takes the fewest instructions, and may round the other way: on x86 a float, and on ARM a fraction of
// 31 bits. It is for factors below one.
static inline uint32_t quick_factor(Rescale rescale) {
#if defined(__aarch64__)
  return (uint32_t)((rescale.multiplier + (1ll << rescale.right_shift >> 1)) >> rescale.right_shift);
#else
  uint32_t bits;
  __builtin_memcpy(&bits, &rescale.factor, sizeof bits);
  return bits;
#endif
}
