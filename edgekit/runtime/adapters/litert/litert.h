// The part of LiteRT's C interface that edgekit uses. No wheel ships the headers, so it is declared
// here and tested against the real library. Fields that edgekit never touches are left opaque, and
// structs that LiteRT allocates one at a time end after the last field in use.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { LITERT_OK = 0, LITERT_ERROR = 1 } LiteStatus;

enum { LITERT_FLOAT32 = 1, LITERT_INT32 = 2, LITERT_UINT8 = 3, LITERT_INT64 = 4, LITERT_INT8 = 9, LITERT_FLOAT16 = 10 };
enum { LITERT_AFFINE = 1 };                        // quantization_type
enum { LITERT_CONSTANT = 1, LITERT_DYNAMIC = 4 };  // allocation: mapped from the file, and sized by the data
enum { LITERT_DENSE_DIMENSION = 0, LITERT_CSR_DIMENSION = 1 };
enum { LITERT_PADDING_SAME = 1, LITERT_PADDING_VALID = 2 };
enum { LITERT_NO_ACTIVATION = 0, LITERT_ACTIVATION_RELU = 1, LITERT_ACTIVATION_UNIT = 2, LITERT_ACTIVATION_RELU6 = 3 };
enum { LITERT_ALLOW_DYNAMIC_TENSORS = 1, LITERT_REQUIRE_PROPAGATED_SHAPES = 2 };
enum { LITERT_NO_TENSOR = -1 };

enum {
  LITERT_ADD = 0,
  LITERT_AVERAGE_POOL_2D = 1,
  LITERT_CONCATENATION = 2,
  LITERT_CONV_2D = 3,
  LITERT_DEPTHWISE_CONV_2D = 4,
  LITERT_DEPTH_TO_SPACE = 5,
  LITERT_DEQUANTIZE = 6,
  LITERT_EMBEDDING_LOOKUP = 7,
  LITERT_FULLY_CONNECTED = 9,
  LITERT_MAX_POOL_2D = 17,
  LITERT_MUL = 18,
  LITERT_RELU = 19,
  LITERT_RELU_N1_TO_1 = 20,
  LITERT_RELU6 = 21,
  LITERT_RESHAPE = 22,
  LITERT_RESIZE_BILINEAR = 23,
  LITERT_SOFTMAX = 25,
  LITERT_SPACE_TO_DEPTH = 26,
  LITERT_CUSTOM = 32,
  LITERT_PAD = 34,
  LITERT_GATHER = 36,
  LITERT_TRANSPOSE = 39,
  LITERT_MEAN = 40,
  LITERT_SUB = 41,
  LITERT_DIV = 42,
  LITERT_SQUEEZE = 43,
  LITERT_STRIDED_SLICE = 45,
  LITERT_SPLIT = 49,
  LITERT_DELEGATE = 51,
  LITERT_PRELU = 54,
  LITERT_NEG = 59,
  LITERT_PADV2 = 60,
  LITERT_SLICE = 65,
  LITERT_TRANSPOSE_CONV = 67,
  LITERT_EXPAND_DIMS = 70,
  LITERT_SUM = 74,
  LITERT_RESIZE_NEAREST_NEIGHBOR = 97,
  LITERT_LEAKY_RELU = 98,
  LITERT_SPLIT_V = 102,
  LITERT_QUANTIZE = 114,
  LITERT_DENSIFY = 124,
  LITERT_BATCH_MATMUL = 126,
  LITERT_GELU = 150,
  LITERT_RELU_0_TO_1 = 152,
};

typedef struct {
  int size;
  int data[];
} LiteInts;

typedef struct {
  int size;
  float data[];
} LiteFloats;

typedef struct {
  LiteFloats *scales;
  LiteInts *zero_points;
  int32_t axis;
} LiteAffine;

typedef struct {
  int format;
  int dense_size;
  LiteInts *segments;
  LiteInts *indices;
} LiteDimension;

typedef struct {
  LiteInts *traversal_order;
  LiteInts *block_map;
  LiteDimension *dimensions;
  int dimension_count;
} LiteSparsity;

typedef struct {
  int type;
  void *data;
  LiteInts *dims;
  float scale;
  int32_t zero_point;
  int allocation;
  size_t bytes;
  const void *opaque_allocation;
  const char *name;
  void *opaque_delegate;
  int opaque_buffer_handle;
  bool opaque_flags[2];
  int quantization_type;
  void *quantization;
  LiteSparsity *sparsity;
  const LiteInts *dims_signature;
} LiteTensor;

typedef struct {
  LiteInts *inputs;
  LiteInts *outputs;
  void *opaque_lists[2];
  void *user_data;
  void *options;
} LiteNode;

typedef struct {
  int padding, stride_x, stride_y, activation, dilation_x, dilation_y;
} LiteConvOptions;

typedef struct {
  int padding, stride_x, stride_y, depth_multiplier, activation, dilation_x, dilation_y;
} LiteDepthwiseOptions;

typedef struct {
  int padding, stride_x, stride_y, width, height, activation;
} LitePoolOptions;

typedef struct {
  int padding, stride_x, stride_y, activation;
} LiteTransposedConvOptions;

// Of ADD, SUB, MUL and DIV.
typedef struct {
  int activation;
} LiteArithmeticOptions;

typedef struct {
  float slope;
} LiteLeakyReluOptions;

typedef struct {
  uint8_t is_approximate;
} LiteGeluOptions;

typedef struct {
  int axis, activation;
} LiteConcatenationOptions;

typedef struct {
  uint8_t aligns_corners, has_half_pixels;
} LiteResizeOptions;

// Of SPACE_TO_DEPTH too.
typedef struct {
  int block;
} LiteDepthToSpaceOptions;

typedef struct {
  int axis, batch_axes;
} LiteGatherOptions;

typedef struct {
  int begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask;
} LiteStridedSliceOptions;

typedef struct {
  int activation, weights_format;
} LiteFullyConnectedOptions;

typedef struct {
  float beta;
} LiteSoftmaxOptions;

typedef struct {
  uint8_t transposes_first, transposes_second;
} LiteBatchMatMulOptions;

typedef struct LiteContext LiteContext;
typedef struct LiteDelegate LiteDelegate;

// Passed by value, so it must be whole.
typedef struct {
  void *(*init)(LiteContext *, const char *buffer, size_t length);
  void (*free)(LiteContext *, void *user_data);
  LiteStatus (*prepare)(LiteContext *, LiteNode *);
  LiteStatus (*invoke)(LiteContext *, LiteNode *);
  void *opaque_profiling_string;
  int32_t builtin_code;
  const char *custom_name;
  int version;
  void *opaque_extensions[2];
  uint64_t opaque_in_place;
} LiteRegistration;

// A run of nodes that one delegate node replaces.
typedef struct {
  LiteDelegate *delegate;
  LiteInts *nodes;
  LiteInts *inputs;
  LiteInts *outputs;
} LitePartition;

struct LiteContext {
  size_t tensor_count;
  LiteStatus (*get_execution_plan)(LiteContext *, LiteInts **);
  LiteTensor *tensors;
  void *opaque_subgraph;
  void *opaque_resize_tensor;
  void (*report_error)(LiteContext *, const char *format, ...);
  void *opaque_add_tensors;
  LiteStatus (*get_node)(LiteContext *, int index, LiteNode **, LiteRegistration **);
  LiteStatus (*replace_nodes)(LiteContext *, LiteRegistration, const LiteInts *nodes, LiteDelegate *);
  int recommended_threads;
  void *opaque_external_contexts[2];
  bool opaque_allow_fp16;
  void *opaque_profiler;
  void *opaque_allocators[5];
  LiteStatus (*preview_partitions)(LiteContext *, const LiteInts *nodes, LitePartition **, int *count);
};

struct LiteDelegate {
  void *data;
  LiteStatus (*prepare)(LiteContext *, LiteDelegate *);
  void *opaque_buffer_functions[3];
  int64_t flags;
  void *opaque_builder;
};

static inline bool lite_ints_contain(const LiteInts *ints, int value) {
  for (int i = 0; i < ints->size; i++)
    if (ints->data[i] == value) return true;
  return false;
}
