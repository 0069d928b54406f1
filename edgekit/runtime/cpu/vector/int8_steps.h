// Element-wise steps on bytes.
#pragma once

#include "cpu/variant.h"
#include "tables.h"

extern const Variant FLOAT_VARIANT;

// Sums and products are x * (slope + slope_by_a * a) + offset + offset_by_a * a, all in stored values.
typedef struct {
  float slope, slope_by_a, offset, offset_by_a;
} Bilinear;

INLINE bool is_bilinear(FunctionId function) {
  return function == FUNCTION_add || function == FUNCTION_subtract || function == FUNCTION_subtract_from ||
         function == FUNCTION_multiply;
}

INLINE Bilinear bilinear_of(const Step *step) {
  const float x_zero = (float)stored_zero(step->of_x), a_zero = (float)stored_zero(step->of_operand);
  const float zero = (float)stored_zero(step->of_result), inverse = 1 / step->of_result.scale;
  float x = step->of_x.scale * inverse, a = step->of_operand.scale * inverse;
  if (step->function == FUNCTION_multiply) {
    x *= step->of_operand.scale;
    return (Bilinear){-x * a_zero, x, x * a_zero * x_zero + zero, -x * x_zero};
  }
  if (step->function == FUNCTION_subtract) a = -a;
  if (step->function == FUNCTION_subtract_from) x = -x;
  return (Bilinear){x, 0, zero - x * x_zero - a * a_zero, a};
}

// How an operand's vectors go with those of x: the first with all, its first channel with every channel, or one to one.
typedef enum { ONE_QUAD, ONE_CHANNEL, EACH_BYTE } Pairing;

// `pairing` and `multiplies` are constants.
INLINE void run_bilinear(Bilinear form, Pairing pairing, bool multiplies, char *to, const char *from,
                         const char *operands, size_t count) {
  Floats a[QUAD];
  if (pairing == ONE_QUAD) widen(load(operands), a);
  ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
    Floats x[QUAD];
    // With one channel to each vector, the operand is the same for all four.
    widen(pairing == ONE_CHANNEL ? transpose_block(load(from + at)) : load(from + at), x);
    if (pairing == ONE_CHANNEL) *a = __builtin_convertvector(stored_byte(load(operands + at), 0), Floats);
    if (pairing == EACH_BYTE) widen(load(operands + at), a);
    UNROLLED for (int i = 0; i < QUAD; i++) {
      const Floats own = a[pairing == EACH_BYTE ? i : 0];
      const Floats slope = multiplies ? own * form.slope_by_a + form.slope : form.slope - (Floats){0};
      const Floats offset = own * form.offset_by_a + form.offset;
      x[i] = x[i] * slope + offset;
    }
    store(to + at, pairing == ONE_CHANNEL ? transpose_block(narrow_floats(x)) : narrow_floats(x));
  }
}

INLINE void to_reals(Vector bytes, Quantisation quantisation, Floats to[QUAD]) {
  widen(bytes, to);
  UNROLLED for (int i = 0; i < QUAD; i++) to[i] = (to[i] - (float)stored_zero(quantisation)) * quantisation.scale;
}

// Any function, by its kernel for floats.
static void run_in_floats(const Step *step, Pairing pairing, char *to, const char *from, const char *operands,
                          size_t count) {
  enum { AT_ONCE = 8 };
  const float inverse = 1 / step->of_result.scale, zero = (float)stored_zero(step->of_result);
  for (size_t first = 0; first < count; first += AT_ONCE) {
    const size_t part = count - first < AT_ONCE ? count - first : AT_ONCE;
    Floats x[AT_ONCE][QUAD], a[AT_ONCE][QUAD];
    ROLLED for (size_t i = 0; i < part; i++) {
      to_reals(load(from + (first + i) * VECTOR_BYTES), step->of_x, x[i]);
      if (!operands) continue;
      const Vector bytes = load(operands + (pairing == ONE_QUAD ? 0 : (first + i) * VECTOR_BYTES));
      to_reals(pairing == ONE_CHANNEL ? (Vector)(((Unsigned)bytes & 0xff) * 0x01010101) : bytes, step->of_operand,
               a[i]);
    }
    FLOAT_VARIANT.functions[step->function](x, x, operands ? a : NULL, part * QUAD, step->a, step->b);
    ROLLED for (size_t i = 0; i < part; i++) {
      UNROLLED for (int j = 0; j < QUAD; j++) x[i][j] = within(x[i][j] * inverse + zero, (Range){-256, 256});
      store(to + (first + i) * VECTOR_BYTES, narrow_floats(x[i]));
    }
  }
}

static void combine(const Step *step, Pairing pairing, char *to, const char *from, const char *operands, size_t count) {
  if (!operands || !is_bilinear(step->function)) {
    run_in_floats(step, pairing, to, from, operands, count);
    return;
  }
  const Bilinear form = bilinear_of(step);
  if (pairing == ONE_QUAD) run_bilinear(form, ONE_QUAD, true, to, from, operands, count);
  else if (pairing == ONE_CHANNEL) run_bilinear(form, ONE_CHANNEL, true, to, from, operands, count);
  else if (step->function == FUNCTION_multiply) run_bilinear(form, EACH_BYTE, true, to, from, operands, count);
  else run_bilinear(form, EACH_BYTE, false, to, from, operands, count);
}

static void apply_int8(const Step *step, void *to, const void *from, const void *operands, size_t count) {
  if (step->table) {
    look_up(step->table, to, from, count);
  } else if (step->function == FUNCTION_clamp) {
    const Vector low = splat_stored(step->a), high = splat_stored(step->b);
    ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
      store((char *)to + at, smaller(larger(load((const char *)from + at), low), high));
    }
  } else {
    combine(step, EACH_BYTE, to, from, operands, count);
  }
}
