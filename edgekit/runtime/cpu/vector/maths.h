// What the vector kernels in ops/functions/ are made of. In fp32 each is within about 1e-6 of the truth.
#pragma once

#include "vector.h"

#if ELEMENT_BITS == 16
enum { FRACTION_BITS = 10, EXPONENT_BIAS = 15 };
typedef VECTOR_OF(uint16_t) Bits;
#else
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
typedef VECTOR_OF(uint32_t) Bits;
#endif

static const double LOG2_E = 1.4426950408889634;

INLINE Vector all(double value) { return splat((Element)value); }
INLINE Vector magnitude(Vector x) { return __builtin_elementwise_abs(x); }
INLINE Vector with_sign_of(Vector sign, Vector x) { return __builtin_elementwise_copysign(x, sign); }
INLINE Vector within_unit(Vector x) { return smaller(all(1), larger(all(0), x)); }

// 2^t = scale * 2^fraction
typedef struct {
  Vector scale, fraction;
} Power;

// Of t = x * factor, which must lie from minus the exponent's bias to one above it. At the ends, the scale is zero
// and infinity.
INLINE Power split_power(Vector x, double factor) {
  // Adding this rounds t to a whole number, and leaves its biased value in the low bits.
  const Vector rounder = all(1.5 * (1 << FRACTION_BITS) + EXPONENT_BIAS), rounded = x * all(factor) + rounder;
  // Keeps the compiler from sharing the product, which would take an instruction more than two multiply-adds.
  Vector again = x;
  KEEP_APART(again);
  return (Power){(Vector)((Bits)rounded << FRACTION_BITS), again * all(factor) - (rounded - rounder)};
}

// Minimax fits of (2^f - 1) / f from -1/2 to 1/2.
INLINE Vector slope_of(Vector f) {
#if ELEMENT_BITS == 16
  return (all(0.0550089) * f + all(0.2422110)) * f + all(0.6932829);
#else
  return (((all(0.00132647) * f + all(0.00967151)) * f + all(0.05550734)) * f + all(0.24022242)) * f + all(0.69314698);
#endif
}

INLINE Vector logistic(Vector x) {
  const Vector bounded = smaller(all(EXPONENT_BIAS / LOG2_E), larger(all(-(EXPONENT_BIAS + 1) / LOG2_E), x));
  const Power power = split_power(bounded, -LOG2_E);
#if ELEMENT_BITS == 16
  return all(1) / (power.scale * (power.fraction * slope_of(power.fraction) + all(1)) + all(1));
#else
  // There is a division anyway, so 2^f is a minimax fit of the form (even + odd) / (even - odd).
  const Vector even = power.fraction * power.fraction + all(25.0391067), odd = power.fraction * all(8.67783884);
  return (even - odd) / (power.scale * (even + odd) + (even - odd));
#endif
}

INLINE Vector exp_up_to_zero(Vector x) {
  const Power power = split_power(larger(all(-EXPONENT_BIAS / LOG2_E), x), LOG2_E);
  return power.scale * (power.fraction * slope_of(power.fraction) + all(1));
}

// For x up to zero.
INLINE Vector exp_minus_one(Vector x) {
  const Power power = split_power(larger(all(-EXPONENT_BIAS / LOG2_E), x), LOG2_E);
  return power.scale * power.fraction * slope_of(power.fraction) + (power.scale - all(1));
}

// The share of the normal distribution that lies above x, for x from 0 to 16, by Abramowitz and Stegun's formulas.
INLINE Vector normal_tail(Vector x) {
#if ELEMENT_BITS == 16
  // 26.2.17, as the other one would magnify its rounding sixteen times.
  const Vector t = all(1) / (x * all(0.2316419) + all(1));
  Vector sum = (all(1.330274429) * t - all(1.821255978)) * t + all(1.781477937);
  sum = ((sum * t - all(0.356563782)) * t + all(0.319381530)) * t;
  return sum * all(0.3989422804014327) * exp_up_to_zero(x * x * all(-0.5));
#else
  // 26.2.19
  Vector sum = ((all(0.0000053830) * x + all(0.0000488906)) * x + all(0.0000380036)) * x + all(0.0032776263);
  sum = ((sum * x + all(0.0211410061)) * x + all(0.0498673470)) * x + all(1);
  UNROLLED for (int i = 0; i < 4; i++) sum *= sum;
  return all(0.5) / sum;
#endif
}
