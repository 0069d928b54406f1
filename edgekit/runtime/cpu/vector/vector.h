// The variant's vectors, in the compiler's portable notation, and the few instructions that it cannot express.
#pragma once

#include <string.h>

#include "graph/geometry.h"
#include "targets.h"

#if IS_INT8 && defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
// Hides where a vector's value came from. A test build may have vectors that are wider than its registers.
#if defined(__aarch64__)
#define KEEP_APART(vector) __asm__("" : "+w"(vector))
#elif VECTOR_BYTES == 32 || defined(__AVX512F__)
#define KEEP_APART(vector) __asm__("" : "+v"(vector))
#else
#define KEEP_APART(vector)
#endif
#define VECTOR_OF(type) type __attribute__((vector_size(LANES * sizeof(type))))

// In int8, a lane holds four bytes of inputs or weights, or one 32-bit sum.
#if IS_INT8
typedef int32_t Element;
#elif ELEMENT_BITS == 16
typedef _Float16 Element;
#else
typedef float Element;
#endif

typedef VECTOR_OF(Element) Vector;
typedef VECTOR_OF(int32_t) Ints;
typedef VECTOR_OF(float) Floats;
typedef typeof((Vector){0} > (Vector){0}) Mask;

INLINE Vector load(const void *from) {
  Vector value;
  memcpy(&value, from, sizeof value);
  return value;
}

INLINE void store(void *to, Vector value) { memcpy(to, &value, sizeof value); }

INLINE Vector splat(Element value) { return value - (Vector){0}; }

#define SELECT(mask, a, b) (typeof(a))(((typeof(mask))(a) & (mask)) | ((typeof(mask))(b) & ~(mask)))

INLINE Vector choose(Mask mask, Vector set, Vector clear) { return SELECT(mask, set, clear); }

// Each is one instruction, and passes on a NaN in `b`, so that an overflow in fp16 shows.
#if defined(__aarch64__)
#define LARGER(a, b) __builtin_elementwise_maximum(a, b)
#define SMALLER(a, b) __builtin_elementwise_minimum(a, b)
#else

#define LARGER(a, b) SELECT((a) > (b), a, b)
#define SMALLER(a, b) SELECT((a) < (b), a, b)
#endif

INLINE Floats within(Floats value, Range range) {
  const Floats low = range.low - (Floats){0}, high = range.high - (Floats){0}, raised = LARGER(low, value);
  return SMALLER(high, raised);
}

INLINE float sum_lanes(Floats values) {
  UNROLLED for (int half = LANES / 2; half; half /= 2) {
    Floats swapped;
    UNROLLED for (int lane = 0; lane < LANES; lane++) swapped[lane] = values[lane ^ half];
    values += swapped;
  }
  return values[0];
}

typedef VECTOR_OF(int8_t) LaneBytes;

// To the nearest value of int8. Adding this much to a small float rounds it, and leaves the whole number in the low
// bits.
INLINE LaneBytes nearest_bytes(Floats values) {
  return __builtin_convertvector((Ints)(within(values, (Range){INT8_MIN, INT8_MAX}) + 0x1.8p23f), LaneBytes);
}

#if IS_INT8
#if STORED_OFFSET
typedef uint8_t Bytes __attribute__((vector_size(VECTOR_BYTES)));
#else
typedef int8_t Bytes __attribute__((vector_size(VECTOR_BYTES)));
#endif

// Of each byte.
INLINE Vector larger(Vector a, Vector b) { return (Vector)__builtin_elementwise_max((Bytes)a, (Bytes)b); }

INLINE Vector smaller(Vector a, Vector b) { return (Vector)__builtin_elementwise_min((Bytes)a, (Bytes)b); }

INLINE Vector splat_stored(float value) {
  return splat((Element)((uint8_t)((int)clamp(value, (Range){-128, 127}) + STORED_OFFSET) * 0x01010101u));
}

#if defined(__AVX512BW__)
#define X86(name, a, b) (Vector) _mm512_##name((__m512i)(a), (__m512i)(b))
#elif defined(__x86_64__)
// These instructions treat each 128 bits alike, so a test build's wide vectors can take them half by half.
#define X86(name, a, b)                                                \
  ({                                                                   \
    Vector pair_[] = {a, b};                                           \
    UNROLLED for (int half_ = 0; half_ < VECTOR_BYTES / 32; half_++) { \
      __m256i *first_ = (__m256i *)&pair_[0] + half_;                  \
      *first_ = _mm256_##name(*first_, ((__m256i *)&pair_[1])[half_]); \
    }                                                                  \
    pair_[0];                                                          \
  })
#endif

typedef VECTOR_OF(uint32_t) Unsigned;
typedef uint16_t Words __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t SignedWords __attribute__((vector_size(VECTOR_BYTES)));

// Adds each lane's four products to its sum, whatever the weights are.
INLINE Vector multiply_add_any(Vector sums, Vector inputs, Vector weights) {
#if defined(__AVX512VNNI__)
  return (Vector)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)inputs, (__m512i)weights);
#elif defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sums, (int8x16_t)inputs, (int8x16_t)weights);
#elif defined(__aarch64__)
  const int8x16_t a = (int8x16_t)inputs, b = (int8x16_t)weights;
  return vaddq_s32(sums,
                   vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b))), vpaddlq_s16(vmull_high_s8(a, b))));
#else
  const Vector even = X86(madd_epi16, inputs & 0x00ff00ff, (Vector)((SignedWords)((Words)weights << 8) >> 8));
  const Vector odd = X86(madd_epi16, (Vector)((Words)inputs >> 8), (Vector)((SignedWords)weights >> 8));
  return (Vector)((Unsigned)sums + (Unsigned)even + (Unsigned)odd);
#endif
}

// The same for packed weights, in which two neighbouring products fit 16 bits. On ARM that is so as no weight is -128.
INLINE Vector multiply_add(Vector sums, Vector inputs, Vector weights) {
#if PAIRS_SATURATE
  const Vector pairs = X86(maddubs_epi16, inputs, weights);
  return (Vector)((Unsigned)sums + (Unsigned)X86(madd_epi16, pairs, splat(0x00010001)));
#elif defined(__aarch64__) && !defined(__ARM_FEATURE_DOTPROD)
  const int8x16_t a = (int8x16_t)inputs, b = (int8x16_t)weights;
  return vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#else
  return multiply_add_any(sums, inputs, weights);
#endif
}
#else
INLINE Vector larger(Vector a, Vector b) { return LARGER(a, b); }
INLINE Vector smaller(Vector a, Vector b) { return SMALLER(a, b); }
INLINE Vector splat_stored(float value) { return splat((Element)value); }
INLINE Vector multiply_add(Vector sums, Vector inputs, Vector weights) { return sums + inputs * weights; }
#define multiply_add_any multiply_add

typedef struct {
  Vector low, high;
  bool has_low, has_high;
} Bounds;

INLINE Bounds to_bounds(Range range) {
  return (Bounds){splat((Element)range.low), splat((Element)range.high), range.low > -INFINITY, range.high < INFINITY};
}

// `count` is a constant.
INLINE void bound_all(Vector *values, int count, const Bounds *bounds) {
  if (bounds->has_low) {
    UNROLLED for (int i = 0; i < count; i++) values[i] = larger(bounds->low, values[i]);
  }
  if (bounds->has_high) {
    UNROLLED for (int i = 0; i < count; i++) values[i] = smaller(bounds->high, values[i]);
  }
}

INLINE Vector bound(Vector value, Bounds bounds) { return smaller(bounds.high, larger(bounds.low, value)); }
#endif

// Four weights. NEON keeps them in one register, and multiplies by any of its lanes for free.
#if defined(__aarch64__)
typedef Element Four __attribute__((vector_size(4 * sizeof(Element))));

INLINE Four load_four(const Element *weights) {
  Four four;
  memcpy(&four, weights, sizeof four);
  // Keeps the compiler from splitting the load into four.
  __asm__("" : "+w"(four));
  return four;
}
#else
typedef const Element *Four;

INLINE Four load_four(const Element *weights) { return weights; }
#endif
