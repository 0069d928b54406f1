// Vectors of LANES floats, in the compiler's portable notation. Define LANES before including this.
#pragma once

#include <string.h>

#include "layer.h"

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Mask __attribute__((vector_size(LANES * sizeof(float))));

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")

INLINE Vector load(const float *from) {
  Vector value;
  memcpy(&value, from, sizeof value);
  return value;
}

INLINE void store(float *to, Vector value) { memcpy(to, &value, sizeof value); }

INLINE Vector splat(float value) { return value - (Vector){0}; }

INLINE Vector choose(Mask mask, Vector set, Vector clear) {
  return (Vector)(((Mask)set & mask) | ((Mask)clear & ~mask));
}

INLINE Vector larger(Vector a, Vector b) { return choose(a > b, a, b); }

INLINE Vector clamp_vector(Vector value, Range range) {
  const Vector raised = larger(splat(range.low), value), high = splat(range.high);
  return choose(high < raised, high, raised);
}
