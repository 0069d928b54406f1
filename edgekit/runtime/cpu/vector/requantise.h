// From four vectors of 32-bit sums to one of bytes, in the order of narrow() in bytes.h.
#pragma once

#include "bytes.h"
#include "cpu/packing.h"

typedef struct {
  Vector low, high, zero_in_words;
  Floats zero;
  bool clamps;
} Requantiser;

INLINE Requantiser requantiser_of(const Layer *layer) {
  const Range range = last_range(layer);
  const int zero = stored_zero(layer->quantisation.result);
  return (Requantiser){splat_stored(range.low), splat_stored(range.high), (Vector)((int16_t)zero - (SignedWords){0}),
                       (float)zero - (Floats){0}, range.low > INT8_MIN || range.high < INT8_MAX};
}

INLINE Vector clamp_bytes(const Requantiser *requantiser, Vector bytes) {
  return smaller(larger(bytes, requantiser->low), requantiser->high);
}

// The factors are quick ones (cpu/rescale.h). It leaves clamping to the caller, as few layers need more than
// saturation.
INLINE Vector requantise(const Requantiser *requantiser, const Vector sums[QUAD], const Vector factors[QUAD]) {
#if defined(__aarch64__)
  Ints steps[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) steps[i] = vqrdmulhq_s32(sums[i], factors[i]);
  return narrow(steps, true, requantiser->zero_in_words);
#else
  Floats values[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) {
    values[i] = __builtin_convertvector(sums[i], Floats) * (Floats)factors[i] + requantiser->zero;
  }
  return narrow_floats(values);
#endif
}

typedef struct {
  Ints multiplier, left_shift, right_shift;
} ExactFactors;

// One filter's in every lane if `count` is 1, and four filters' in every block if it is 4.
INLINE ExactFactors exact_factors(const Rescale *rescales, int count) {
  ExactFactors factors;
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    factors.multiplier[lane] = rescales[lane % count].multiplier;
    factors.left_shift[lane] = rescales[lane % count].left_shift;
    factors.right_shift[lane] = rescales[lane % count].right_shift;
  }
  return factors;
}

// To the bit as LiteRT's reference.
INLINE Ints rescale_exactly(Ints sums, const ExactFactors *factors) {
  const Ints shifted = (Ints)((Unsigned)sums << (Unsigned)factors->left_shift);
#if defined(__aarch64__)
  // A rounding shift takes ties up, so negative values first go down by one.
  const Ints product = vqrdmulhq_s32(shifted, factors->multiplier), back = -factors->right_shift;
  return vrshlq_s32(vqaddq_s32(product, (product & back) >> 31), back);
#else
  typedef uint64_t Longs __attribute__((vector_size(VECTOR_BYTES)));
  const Longs even = (Longs)X86(mul_epi32, shifted, factors->multiplier) + (1 << 30);
  const Longs odd =
      (Longs)X86(mul_epi32, (Vector)((Longs)shifted >> 32), (Vector)((Longs)factors->multiplier >> 32)) + (1 << 30);
  const Ints product = (Ints)((even >> 31 & 0xffffffff) | (odd << 1 & ~0xffffffffull)), sign = product >> 31;
  const Unsigned size = (Unsigned)(product ^ sign) - (Unsigned)sign, shift = (Unsigned)factors->right_shift;
  return ((Ints)((size + ((1 - (Unsigned){0}) << shift >> 1)) >> shift) ^ sign) - sign;
#endif
}

INLINE Vector requantise_exactly(const Requantiser *requantiser, const Vector sums[QUAD], const ExactFactors *factors,
                                 int factors_step) {
  Ints steps[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) steps[i] = rescale_exactly(sums[i], factors + i * factors_step);
  return narrow(steps, true, requantiser->zero_in_words);
}
