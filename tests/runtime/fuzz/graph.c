// The input describes a few sound layers, and then damages their sizes, options, scales and sparse indices.
#include <limits.h>

#include "fake_litert.h"
#include "harness.h"

enum { MOST_LAYERS = 4, MOST_FIELDS = 1024, MOST_WEIGHTS = 1 << 12 };

// Words that may be overwritten with anything.
typedef struct {
  void *words;
  int count;
} Field;

typedef struct {
  Model model;
  const uint8_t *next, *end;
  int type;
  Field fields[MOST_FIELDS];
  int field_count;
} Builder;

static int draw(Builder *builder, int choices) { return builder->next < builder->end ? *builder->next++ % choices : 0; }

static int draw_word(Builder *builder) {
  static const int EDGES[] = {INT_MIN, -1, 0, 32767, 32768, 65535, 65536, 1 << 28, INT_MAX, 0x7f800000, 0x7f7fffff};
  const int kind = draw(builder, 4);
  if (kind < 2) return draw(builder, kind ? 256 : 10);
  if (kind == 2) return EDGES[draw(builder, sizeof EDGES / sizeof *EDGES)];
  uint32_t word = 0;
  for (int i = 0; i < 4; i++) word = word << 8 | (uint32_t)draw(builder, 256);
  return (int)word;
}

static int draw_side(Builder *builder) {
  static const int LONG_SIDES[] = {255, 4096, 16384, 32767, 65535, 65536};
  const int side = draw(builder, 38);
  return side < 32 ? 1 + side % 16 + side / 24 * 16 : LONG_SIDES[side - 32];
}

static void *expose(Builder *builder, void *words, size_t count) {
  if (count) builder->fields[builder->field_count++] = (Field){words, (int)count};
  return words;
}

// One list in 256 is cut short.
static LiteInts *exposed_ints(Builder *builder, int count, const int *values) {
  if (count && draw(builder, 256) == 255) count = draw(builder, count);
  LiteInts *ints = make_ints(&builder->model, count, values);
  expose(builder, ints->data, (size_t)count);
  return ints;
}

static void *exposed_copy(Builder *builder, const void *words, size_t bytes) {
  return expose(builder, memcpy(allocate(&builder->model, bytes), words, bytes), bytes / sizeof(int));
}

static int tensor(Builder *builder, int type, int rank, const int *dims) {
  const int number = add_fake_tensor(&builder->model, type, 0, NULL);
  LiteTensor *made = &builder->model.tensors[number];
  made->dims = exposed_ints(builder, rank, dims);
  made->scale = 0.05f;
  made->zero_point = type == LITERT_UINT8 ? 100 : 0;
  expose(builder, &made->scale, 2);
  if (draw(builder, 256) == 255) made->type = draw(builder, 10);
  return number;
}

static int constant(Builder *builder, int type, int rank, const int *dims, int count) {
  const int number = tensor(builder, type, rank, dims);
  LiteTensor *made = &builder->model.tensors[number];
  made->allocation = LITERT_CONSTANT;
  made->bytes = (size_t)count * (type == LITERT_INT8 || type == LITERT_UINT8 ? 1 : type == LITERT_FLOAT16 ? 2 : 4);
  if (made->bytes && draw(builder, 256) == 255) made->bytes--;
  made->data = memset(allocate(&builder->model, made->bytes), 0x3c, made->bytes);
  expose(builder, made->data, made->bytes / 4);
  return number;
}

static int sparse_constant(Builder *builder, int type, int rank, const int *dims, int rows) {
  static int starts[MOST_WEIGHTS + 1], channels[MOST_WEIGHTS];
  const int period = 1 + draw(builder, 9), kept = draw(builder, 256);
  const int levels = rank + (draw(builder, 4) == 3), block = levels > rank ? 1 << draw(builder, 4) : 1;
  for (int row = 0, count = 0; row < rows; starts[++row] = count)
    for (int channel = 0; channel < dims[rank - 1] / block && count < MOST_WEIGHTS; channel += 1 + dims[rank - 1] / 64)
      if (kept >> (row % 9 + channel % period) % 8 & 1) channels[count++] = channel;
  LiteDimension *axes = allocate(&builder->model, levels * sizeof *axes);
  axes[levels - 1].dense_size = block;
  for (int axis = 0; axis < rank - 1; axis++) axes[axis].dense_size = dims[axis];
  axes[rank - 1] = (LiteDimension){LITERT_CSR_DIMENSION, 0, exposed_ints(builder, rows + 1, starts),
                                   exposed_ints(builder, starts[rows], channels)};
  for (int axis = 0; axis < levels; axis++) expose(builder, &axes[axis].format, 2);
  LiteSparsity *sparsity = allocate(&builder->model, sizeof *sparsity);
  *sparsity = (LiteSparsity){exposed_ints(builder, levels, (int[]){0, 1, 2, 3, 4}),
                             levels > rank ? exposed_ints(builder, 1, (int[]){rank - 1}) : NULL, axes, levels};
  const int number = constant(builder, type, rank, dims, starts[rows] * block);
  builder->model.tensors[number].sparsity = sparsity;
  return number;
}

static void quantise(Builder *builder, LiteTensor *weights, int axis, int count) {
  LiteAffine *affine = weights->quantization = allocate(&builder->model, sizeof *affine);
  weights->quantization_type = LITERT_AFFINE;
  *affine = (LiteAffine){(LiteFloats *)exposed_ints(builder, count, NULL), exposed_ints(builder, count, NULL), axis};
  for (int i = 0; i < affine->scales->size; i++) affine->scales->data[i] = 0.01f;
  if (weights->type == LITERT_UINT8 && affine->zero_points->size) affine->zero_points->data[0] = 200;
  expose(builder, &affine->axis, 1);
}

// Past MOST_WEIGHTS, there are fewer than the shape says.
static int weights(Builder *builder, int rank, const int *dims, int filter_axis) {
  const int64_t rows = rank == 2 ? dims[0] : (int64_t)dims[0] * dims[1] * dims[2], all = rows * dims[rank - 1];
  static const int FOR_FLOATS[] = {LITERT_FLOAT32, LITERT_FLOAT32, LITERT_INT8, LITERT_FLOAT16};
  const int type = builder->type == LITERT_FLOAT32 ? FOR_FLOATS[draw(builder, 4)] : builder->type;
  int stored;
  int number;
  if (rows >= 0 && all >= 0 && rows <= MOST_WEIGHTS && draw(builder, 2)) {
    stored = sparse_constant(builder, type, rank, dims, (int)rows);
    number = tensor(builder, type, rank, dims);
    add_fake_node(&builder->model, LITERT_DENSIFY, make_ints(&builder->model, 1, &stored), number, NULL);
  } else {
    stored = number = constant(builder, type, rank, dims, all >= 0 && all < MOST_WEIGHTS ? (int)all : MOST_WEIGHTS);
  }
  if (type == LITERT_FLOAT16 || (type != builder->type && draw(builder, 2))) {
    LiteInts *halves = make_ints(&builder->model, 1, &number);
    add_fake_node(&builder->model, LITERT_DEQUANTIZE, halves, number = tensor(builder, builder->type, rank, dims),
                  NULL);
  }
  if (type == LITERT_INT8 || type == LITERT_UINT8)
    quantise(builder, &builder->model.tensors[stored], filter_axis, draw(builder, 2) ? dims[filter_axis] : 1);
  return number;
}

static int bias(Builder *builder, int count) {
  if (draw(builder, 2)) return LITERT_NO_TENSOR;
  return constant(builder, builder->type == LITERT_FLOAT32 ? LITERT_FLOAT32 : LITERT_INT32, 1, &count, count);
}

typedef struct {
  int tensor, dims[4];
} Image;

static Image finish(Builder *builder, int code, int count, const int *inputs, Image result, void *options) {
  result.tensor = tensor(builder, builder->type, 4, result.dims);
  if (draw(builder, 256) == 255) count = draw(builder, count);
  add_fake_node(&builder->model, code, make_ints(&builder->model, count, inputs), result.tensor, options);
  return result;
}

static Image add_sliding(Builder *builder, int code, Image x) {
  const int height = 1 + (2 + draw(builder, 8)) % 8, width = draw(builder, 4) == 3 ? 1 + draw(builder, 8) : height;
  const int down = 1 + draw(builder, 3), across = 1 + draw(builder, 3);
  const bool is_pool = code == LITERT_MAX_POOL_2D || code == LITERT_AVERAGE_POOL_2D;
  const int dilation = is_pool || draw(builder, 4) < 3 ? 1 : 1 + draw(builder, 9);
  const int padding = LITERT_PADDING_SAME + draw(builder, 2), activation = draw(builder, 4);
  const bool is_valid = padding == LITERT_PADDING_VALID;
  Image y = x;
  y.dims[1] = (x.dims[1] - (is_valid ? (height - 1) * dilation + 1 : 1)) / down + 1;
  y.dims[2] = (x.dims[2] - (is_valid ? (width - 1) * dilation + 1 : 1)) / across + 1;
  if (is_pool) {
    const LitePoolOptions options = {padding, across, down, width, height, activation};
    return finish(builder, code, 1, &x.tensor, y, exposed_copy(builder, &options, sizeof options));
  }
  const bool is_conv = code == LITERT_CONV_2D;
  if (is_conv && draw(builder, 2)) y.dims[3] = draw_side(builder);
  // Groups, or two filters for each channel.
  const int twice = 1 + (draw(builder, 4) == 3);
  if (!is_conv) y.dims[3] *= twice;
  const int shape[] = {is_conv ? y.dims[3] : 1, height, width, is_conv ? x.dims[3] / twice : y.dims[3]};
  const int filters = weights(builder, 4, shape, is_conv ? 0 : 3);
  const LiteConvOptions conv = {padding, across, down, activation, dilation, dilation};
  const LiteDepthwiseOptions depthwise = {padding, across, down, 1, activation, dilation, dilation};
  void *options =
      is_conv ? exposed_copy(builder, &conv, sizeof conv) : exposed_copy(builder, &depthwise, sizeof depthwise);
  return finish(builder, code, 3, (int[]){x.tensor, filters, bias(builder, y.dims[3])}, y, options);
}

static int ints(Builder *builder, int count, const int *values) {
  const int number = constant(builder, LITERT_INT32, 1, &count, count);
  memcpy(builder->model.tensors[number].data, values, builder->model.tensors[number].bytes);
  return number;
}

static Image add_pad(Builder *builder, int code, Image x) {
  int amounts[8] = {0};
  for (int i = draw(builder, 4) < 3 ? 2 : 6, end = i == 2 ? 6 : 8; i < end; i++)
    x.dims[i / 2] += amounts[i] = draw_side(builder) - 1;
  const int inputs[] = {x.tensor, ints(builder, 8, amounts), constant(builder, builder->type, 0, NULL, 1)};

  return finish(builder, code, code == LITERT_PAD ? 2 : 3, inputs, x, NULL);
}

static Image add_matrix(Builder *builder, int code, Image x) {
  const int dims[] = {draw_side(builder), x.dims[3]}, matrix = weights(builder, 2, dims, 0);
  if (code == LITERT_EMBEDDING_LOOKUP) {
    const int rows = constant(builder, LITERT_INT32, 3, (int[]){1, 1, 2}, 2);
    memset(builder->model.tensors[rows].data, 0, builder->model.tensors[rows].bytes);
    return finish(builder, code, 2, (int[]){rows, matrix}, (Image){.dims = {1, 1, 2, dims[1]}}, NULL);
  }
  const int inputs[] = {x.tensor, matrix, bias(builder, x.dims[3] = dims[0])};
  const LiteFullyConnectedOptions options = {draw(builder, 4)};
  return finish(builder, code, 3, inputs, x, exposed_copy(builder, &options, sizeof options));
}

// Up to five words of options, of which each op reads its own.
static Image add_op(Builder *builder, int code, int count, const int *inputs, Image result, const int options[5]) {
  return finish(builder, code, count, inputs, result, exposed_copy(builder, options, 5 * sizeof *options));
}

static Image add_function(Builder *builder, Image x, Image other) {
  // LOGISTIC, TANH and HARD_SWISH have no name in litert.h.
  static const int UNARY[] = {14, 28, 117, LITERT_GELU, LITERT_LEAKY_RELU, LITERT_NEG};
  static const int BINARY[] = {LITERT_MUL, LITERT_SUB, LITERT_DIV, LITERT_PRELU};
  if (draw(builder, 2)) return add_op(builder, UNARY[draw(builder, 6)], 1, &x.tensor, x, (int[5]){draw(builder, 2)});
  if (draw(builder, 2)) {
    const int length = draw(builder, 2) ? 1 : x.dims[3];
    other.tensor = constant(builder, builder->type, 1, &length, length > 0 && length < MOST_WEIGHTS ? length : 1);
  }
  const int inputs[] = {x.tensor, other.tensor, x.tensor};
  return add_op(builder, BINARY[draw(builder, 4)], 2, inputs + draw(builder, 2), x, (int[5]){draw(builder, 4)});
}

static Image add_move(Builder *builder, Image x, Image other) {
  const int axis = 3 - draw(builder, 4), part = 1 + draw(builder, 3), none[5] = {0};
  int list[4] = {0}, steps[4] = {1, 1, 1, 1};
  Image y = x;
  switch (draw(builder, 9)) {
    case 0:
      y.dims[axis] += other.dims[axis];
      return add_op(builder, LITERT_CONCATENATION, 2, (int[]){x.tensor, other.tensor}, y, (int[5]){axis});
    case 1:
      list[axis] = draw(builder, 3), steps[axis] = part, y.dims[axis] = (x.dims[axis] - list[axis] + part - 1) / part;
      const int inputs[] = {x.tensor, ints(builder, 4, list), ints(builder, 4, x.dims), ints(builder, 4, steps)};
      return add_op(builder, LITERT_STRIDED_SLICE, 4, inputs, y, none);
    case 2:
      y.dims[1] = draw_side(builder), y.dims[2] = draw_side(builder);
      return add_op(builder, draw(builder, 2) ? LITERT_RESIZE_BILINEAR : LITERT_RESIZE_NEAREST_NEIGHBOR, 2,
                    (int[]){x.tensor, ints(builder, 2, y.dims + 1)}, y, (int[5]){(part & 1) | part / 2 << 8});
    case 3:
      y.dims[1] *= part, y.dims[2] *= part, y.dims[3] /= part * part;
      return add_op(builder, LITERT_DEPTH_TO_SPACE, 1, &x.tensor, y, (int[5]){part});
    case 4:
      for (int i = 0; i < 4; i++) y.dims[i] = x.dims[list[i] = i ? 1 + (i + part) % 3 : 0];
      return add_op(builder, LITERT_TRANSPOSE, 2, (int[]){x.tensor, ints(builder, 4, list)}, y, none);
    case 5:
      y.dims[1] = x.dims[axis], y.dims[axis] = x.dims[1];
      return add_op(builder, LITERT_RESHAPE, 1, &x.tensor, y, none);
    case 6:
      y.dims[3] = part, list[0] = draw(builder, 8);
      return add_op(builder, LITERT_GATHER, 2, (int[]){x.tensor, ints(builder, part, list)}, y, (int[5]){3});
    case 7:
      y.dims[1] = y.dims[2] = 1;
      return add_op(builder, LITERT_MEAN, 2, (int[]){x.tensor, ints(builder, 2, (int[]){1, 2})}, y, none);
    default:
      y.dims[1] *= part, y.dims[2] *= part, y.dims[3] = 1 + axis;
      const int size = 1 + draw(builder, 6),
                filters = weights(builder, 4, (int[]){y.dims[3], size, size, x.dims[3]}, 0);
      return add_op(builder, LITERT_TRANSPOSE_CONV, 4,
                    (int[]){ints(builder, 4, y.dims), filters, x.tensor, bias(builder, y.dims[3])}, y,
                    (int[5]){LITERT_PADDING_SAME, part, part});
  }
}

// What a vision transformer has, and changes of precision.
static Image add_attention(Builder *builder, Image x, Image other) {
  const int part = 1 + draw(builder, 3), none[5] = {0};
  Image y = x;
  switch (draw(builder, 7)) {
    case 0: return add_op(builder, LITERT_SOFTMAX, 1, &x.tensor, x, (int[5]){0x3f800000});
    case 1:
      y.dims[3] = 1;
      return add_op(builder, LITERT_MEAN, 2, (int[]){x.tensor, ints(builder, 1, (int[]){3})}, y, none);
    case 2:
      y.dims[3] = other.dims[2 + part % 2];
      return add_op(builder, LITERT_BATCH_MATMUL, 2, (int[]){x.tensor, other.tensor}, y,
                    (int[5]){part % 2 ? 0 : 1 << 8});
    case 3:
      y.dims[1] /= part, y.dims[2] /= part, y.dims[3] *= part * part;
      return add_op(builder, LITERT_SPACE_TO_DEPTH, 1, &x.tensor, y, (int[5]){part});
    case 4:
      y = add_op(builder, LITERT_RESHAPE, 1, &x.tensor, (Image){.dims = {1, x.dims[2], part, x.dims[3] / part}}, none);
      return add_op(builder, LITERT_TRANSPOSE, 2, (int[]){y.tensor, ints(builder, 4, (int[]){0, 2, 1, 3})},
                    (Image){.dims = {1, part, y.dims[1], y.dims[3]}}, none);
    case 5:
      y.dims[1] /= 8, y.dims[2] /= 8, y.dims[3] = part;
      const LiteConvOptions options = {LITERT_PADDING_VALID, 8, 8, 0, 1, 1};
      return finish(builder, LITERT_CONV_2D, 2,
                    (int[]){x.tensor, weights(builder, 4, (int[]){part, 8, 8, x.dims[3]}, 0)}, y,
                    exposed_copy(builder, &options, sizeof options));
    default:
      builder->type = (int[]){LITERT_FLOAT32, LITERT_INT8, LITERT_UINT8}[part - 1];
      return add_op(builder, part == 1 ? LITERT_DEQUANTIZE : LITERT_QUANTIZE, 1, &x.tensor, x, none);
  }
}

static Image add_layer(Builder *builder, Image x, Image other) {
  switch (draw(builder, 20)) {
    case 0: return add_sliding(builder, LITERT_CONV_2D, x);
    case 1: return add_sliding(builder, LITERT_DEPTHWISE_CONV_2D, x);
    case 2: return add_sliding(builder, LITERT_MAX_POOL_2D, x);
    case 3: return add_pad(builder, LITERT_PAD, x);
    case 4: return add_pad(builder, LITERT_PADV2, x);
    case 5: return add_matrix(builder, LITERT_FULLY_CONNECTED, x);
    case 6: return add_matrix(builder, LITERT_EMBEDDING_LOOKUP, x);
    case 7: return finish(builder, LITERT_RELU6, 1, &x.tensor, x, NULL);
    case 8: return finish(builder, LITERT_ADD, 2, (int[]){x.tensor, other.tensor}, x, NULL);
    case 9: return add_sliding(builder, LITERT_AVERAGE_POOL_2D, x);
    case 10:
    case 11: return add_function(builder, x, other);
    case 12 ... 15: return add_move(builder, x, other);
    default: return add_attention(builder, x, other);
  }
}

static LiteDelegate *draw_delegate(Builder *builder) {
  static const char *const KEYS[] = {"isa", "claim", "trial"}, *const SETS[] = {"auto", "avx2", "reference"};
  char trial[4];
  snprintf(trial, sizeof trial, "%d", draw(builder, 256));
  const char *values[] = {SETS[draw(builder, 3)], draw(builder, 4) == 3 ? "faster" : "all", trial};
  return tflite_plugin_create_delegate(KEYS, values, 3, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Builder builder = {.next = data, .end = data + size};
  LiteDelegate *delegate = draw_delegate(&builder);
  if (!delegate) return -1;
  open_model(&builder.model);
  builder.type = (int[]){LITERT_FLOAT32, LITERT_INT8, LITERT_FLOAT32, LITERT_INT8, LITERT_UINT8}[draw(&builder, 5)];
  Image images[MOST_LAYERS + 1] = {{.dims = {1 + draw(&builder, 2)}}};
  for (int axis = 1; axis < 4; axis++) images->dims[axis] = draw_side(&builder);
  images->tensor = tensor(&builder, builder.type, 4, images->dims);
  for (int i = 0, count = 1 + draw(&builder, MOST_LAYERS); i < count; i++)
    images[i + 1] = add_layer(&builder, images[i], images[draw(&builder, i + 1)]);

  while (builder.next < builder.end) {
    const Field field = builder.fields[draw(&builder, builder.field_count)];
    const int place = draw(&builder, field.count), word = draw_word(&builder);
    memcpy((int *)field.words + (place % 2 ? field.count - 1 - place / 2 : place / 2), &word, sizeof word);
  }
  delegate_and_run(&builder.model, delegate);
  close_model(&builder.model);
  tflite_plugin_destroy_delegate(delegate);
  return 0;
}
