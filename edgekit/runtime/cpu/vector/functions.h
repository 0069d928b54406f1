// The loops of the element-wise functions in ops/functions/, for floats.
#pragma once

#include "cpu/variant.h"
#include "maths.h"

INLINE void map_vectors(Vector function(Vector, Vector, Vector), char *to, const char *from, const char *operands,
                        size_t count, Vector a, Vector b) {
  ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
    store(to + at, function(load(from + at), operands ? load(operands + at) : a, b));
  }
}

#define FUNCTION(name, role, code, cost, reference, vectors)                                                      \
  INLINE Vector vector_##name(Vector x, [[maybe_unused]] Vector a, [[maybe_unused]] Vector b) { return vectors; } \
  static void apply_##name(void *to, const void *from, const void *operands, size_t count, float a, float b) {    \
    if (operands) map_vectors(vector_##name, to, from, operands, count, all(a), all(b));                          \
    else map_vectors(vector_##name, to, from, NULL, count, all(a), all(b));                                       \
  }
#include "ops/functions/all.h"
#undef FUNCTION

#define FUNCTION(name, ...) apply_##name,
static Apply *const functions[] = {
#include "ops/functions/all.h"
};
#undef FUNCTION
