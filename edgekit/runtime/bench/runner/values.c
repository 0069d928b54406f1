#include "values.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "output.h"

static const struct {
  const char *name;
  size_t size;
} ELEMENTS[] = {
    [FLOAT32] = {"float32", 4}, [INT32] = {"int32", 4},     [UINT8] = {"uint8", 1},         [INT64] = {"int64", 8},
    [BOOL] = {"bool", 1},       [INT16] = {"int16", 2},     [COMPLEX64] = {"complex64", 8}, [INT8] = {"int8", 1},
    [FLOAT16] = {"float16", 2}, [FLOAT64] = {"float64", 8}, [UINT64] = {"uint64", 8},       [UINT32] = {"uint32", 4},
    [UINT16] = {"uint16", 2},
};
enum { ELEMENT_COUNT = sizeof ELEMENTS / sizeof *ELEMENTS };

Element element_named(const char *name) {
  for (int element = 0; element < ELEMENT_COUNT; element++)
    if (ELEMENTS[element].name && !strcmp(ELEMENTS[element].name, name)) return (Element)element;
  fail("a tensor of %s holds no numbers that edgekit reads", name);
}

size_t element_size(Element element) {
  if ((unsigned)element >= ELEMENT_COUNT || !ELEMENTS[element].name)
    fail("a tensor of type %d holds no numbers that edgekit reads", (int)element);
  return ELEMENTS[element].size;
}

// By hand, since an Android build has no library to convert _Float16 on x86.
static double half_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = exponent == 31 ? (fraction ? __builtin_nanf("") : INFINITY)
                      : exponent     ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                                     : fraction * 0x1p-24;
  return bits >> 15 ? -size : size;
}

// Tensors that lie end to end are not aligned.
#define READ(type)                                                              \
  ({                                                                            \
    type stored;                                                                \
    memcpy(&stored, (const char *)data + index * sizeof stored, sizeof stored); \
    stored;                                                                     \
  })

double value_at(const void *data, Element element, size_t index) {
  switch (element) {
    case FLOAT32: return READ(float);
    case FLOAT16: return half_value(READ(uint16_t));
    case FLOAT64: return READ(double);
    case INT8: return READ(int8_t);
    case INT16: return READ(int16_t);
    case INT32: return READ(int32_t);
    case INT64: return (double)READ(int64_t);
    case BOOL: return READ(uint8_t) != 0;
    case UINT8: return READ(uint8_t);
    case UINT16: return READ(uint16_t);
    case UINT32: return READ(uint32_t);
    case UINT64: return (double)READ(uint64_t);
    default: fail("a tensor of type %d holds no real numbers", (int)element);
  }
}

void append_floats(Bytes *floats, Bytes tensor, Element element) {
  if (element == COMPLEX64) element = FLOAT32;
  const size_t count = tensor.size / element_size(element);
  floats->data = resize(floats->data, floats->size + count * sizeof(float));
  float *added = (float *)((char *)floats->data + floats->size);
  for (size_t i = 0; i < count; i++) added[i] = (float)value_at(tensor.data, element, i);
  floats->size += count * sizeof(float);
}
