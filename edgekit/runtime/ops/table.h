// Every op and every element-wise function, by name. op.h says what an op provides.
#pragma once

// Each has a file here that defines NAME_op.
#define OPS(X)       \
  X(average_pool)    \
  X(channel_mean)    \
  X(concatenate)     \
  X(convolution)     \
  X(depth_to_space)  \
  X(depthwise)       \
  X(elementwise)     \
  X(fully_connected) \
  X(gather_channels) \
  X(lookup)          \
  X(matrix_product)  \
  X(max_pool)        \
  X(mean)            \
  X(merge_heads)     \
  X(pad)             \
  X(quantise)        \
  X(reshape)         \
  X(resize)          \
  X(slice)           \
  X(softmax)         \
  X(space_to_depth)  \
  X(split_heads)     \
  X(transpose)       \
  X(transposed_convolution)

#define OP_KIND(name) OP_##name,
typedef enum { OP_UNSUPPORTED, OPS(OP_KIND) OP_COUNT } OpKind;
#undef OP_KIND

#define FUNCTION(name, ...) FUNCTION_##name,
typedef enum {
#include "functions/all.h"
  FUNCTION_COUNT
} FunctionId;
#undef FUNCTION
