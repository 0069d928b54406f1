// From the 32-bit sums of four filters to one quad of int8.
#pragma once

#include "cpu/packing.h"
#include "vector.h"

typedef VECTOR_OF(uint32_t) Unsigned;

// Adding this to a small float rounds it, and leaves the whole number in the low bits.
#define ROUNDER 0x1.8p23f

// Ranges are in steps from their zero point.
typedef struct {
  Range before_add, last;
  float first_factor, residual_factor;
  int residual_zero;
  float rounder;
} Requantiser;

INLINE Range from_zero(Range range, Quantisation quantisation) {
  return (Range){range.low - (float)quantisation.zero_point, range.high - (float)quantisation.zero_point};
}

INLINE Requantiser requantiser_of(const Layer *layer) {
  const Quantisation first = layer->quantisation.before_add, residual = layer->quantisation.residual,
                     result = layer->quantisation.result;
  return (Requantiser){from_zero(layer->before_add, first), from_zero(last_range(layer), result),
                       first.scale / result.scale,          residual.scale / result.scale,
                       residual.zero_point + STORED_OFFSET, ROUNDER + (float)(result.zero_point + 128)};
}

INLINE Floats within(Floats value, Range range) {
  const Floats low = range.low - (Floats){0}, high = range.high - (Floats){0}, raised = LARGER(low, value);
  return SMALLER(high, raised);
}

INLINE Ints stored_byte(Vector quad, int which) {
  const Unsigned raised = (Unsigned)quad << (24 - 8 * which);
  return STORED_OFFSET ? (Ints)(raised >> 24) : (Ints)raised >> 24;
}

// To the bit as LiteRT's reference, which matters before an addition: that can magnify one step into several.
INLINE Ints rescale_exactly(Ints sums, Rescale rescale) {
  typedef VECTOR_OF(int64_t) Longs;
  const Longs wide = __builtin_convertvector((Ints)((Unsigned)sums << rescale.left_shift), Longs);
  const Ints product = __builtin_convertvector((wide * (int64_t)rescale.multiplier + (1 << 30)) >> 31, Ints);
  const Ints sign = product >> 31;
  const Unsigned size = (Unsigned)(product ^ sign) - (Unsigned)sign;
  return ((Ints)((size + (1u << rescale.right_shift >> 1)) >> rescale.right_shift) ^ sign) - sign;
}

// `adds` is a constant.
INLINE Vector requantise(const Requantiser *requantiser, const Rescale *rescales, const Vector sums[QUAD], bool adds,
                         Vector residual) {
  // What the rounder's own bits leave in the quad, and the step from unsigned bytes to signed ones.
  Unsigned quad = (Unsigned){0} + (0x4b400000u ^ 0x40000000u ^ (STORED_OFFSET ? 0 : 0x80808080u));
  UNROLLED for (int i = 0; i < QUAD; i++) {
    Floats steps;
    if (adds) {
      const Floats first = __builtin_convertvector(rescale_exactly(sums[i], rescales[i]), Floats);
      const Floats second = __builtin_convertvector(stored_byte(residual, i) - requantiser->residual_zero, Floats);
      steps =
          within(first, requantiser->before_add) * requantiser->first_factor + second * requantiser->residual_factor;
    } else {
      steps = __builtin_convertvector(sums[i], Floats) * rescales[i].factor;
    }
    quad ^= (Unsigned)(within(steps, requantiser->last) + requantiser->rounder) << 8 * i;
  }
  return (Vector)quad;
}
