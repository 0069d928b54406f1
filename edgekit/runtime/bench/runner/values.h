// Tensors of any element type as float32 values, which is how every engine's outputs are compared.
#pragma once

#include "engine.h"

// As in TfLiteType. LiteRT 2's interface has the same numbers.
typedef enum {
  FLOAT32 = 1,
  INT32 = 2,
  UINT8 = 3,
  INT64 = 4,
  BOOL = 6,
  INT16 = 7,
  COMPLEX64 = 8,
  INT8 = 9,
  FLOAT16 = 10,
  FLOAT64 = 11,
  UINT64 = 13,
  UINT32 = 16,
  UINT16 = 17,
} Element;

// By NumPy's name. Both fail for a type that is not listed above.
Element element_named(const char *name);
size_t element_size(Element element);

// A double holds any 32-bit index exactly, where a float would not.
double value_at(const void *data, Element element, size_t index);

// A quantised value stays the whole number that is stored, and a complex one becomes two.
void append_floats(Bytes *floats, Bytes tensor, Element element);
