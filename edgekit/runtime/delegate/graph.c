#include "graph.h"

#include <stdlib.h>

#include "weights.h"

// Filter numbers are 16 bits wide in a stream. The other limit keeps every count and index within an int.
enum { MAX_SIDE = 65535, MAX_ELEMENTS = 1 << 28 };

static const char NOT_AN_IMAGE[] = "needs float32 tensors of four dimensions, within the size limits";
static const char BAD_ACTIVATION[] = "the fused activation is not a ReLU";
static const char BAD_EXTENT[] = "the output's size does not follow from the input's";

static const LiteTensor *input_tensor(const Graph *graph, const LiteNode *node, int position) {
  if (position >= node->inputs->size || node->inputs->data[position] == LITERT_NO_TENSOR) return NULL;
  return &graph->context->tensors[node->inputs->data[position]];
}

static bool is_float_4d(const LiteTensor *tensor) {
  if (!tensor || tensor->type != LITERT_FLOAT32 || !tensor->dims || tensor->dims->size != 4) return false;
  int64_t elements = 1;
  for (int axis = 0; axis < 4; axis++) {
    const int side = tensor->dims->data[axis];
    if (side < 1 || side > MAX_SIDE || (elements *= side) > MAX_ELEMENTS) return false;
  }
  return true;
}

static bool is_activation(const LiteTensor *tensor) { return is_float_4d(tensor) && !tensor->sparsity; }

static bool is_constant(const LiteTensor *tensor, int type, size_t count) {
  return tensor && tensor->allocation == LITERT_CONSTANT && tensor->type == type && !tensor->sparsity &&
         tensor->bytes == count * 4;
}

static bool same_dims(const LiteTensor *a, const LiteTensor *b) {
  for (int axis = 0; axis < 4; axis++)
    if (a->dims->data[axis] != b->dims->data[axis]) return false;
  return true;
}

static bool read_activation(int activation, Range *range) {
  switch (activation) {
    case LITERT_NO_ACTIVATION: *range = UNBOUNDED; return true;
    case LITERT_ACTIVATION_RELU: *range = (Range){0, INFINITY}; return true;
    case LITERT_ACTIVATION_UNIT: *range = (Range){-1, 1}; return true;
    case LITERT_ACTIVATION_RELU6: *range = (Range){0, 6}; return true;
    default: return false;
  }
}

// SAME padding puts the odd pixel below and to the right.
static bool read_axis(int padding, int input, int output, int size, int stride, int *pad_before) {
  if (size < 1 || stride < 1 || size > MAX_SIDE || stride > MAX_SIDE) return false;
  if (padding == LITERT_PADDING_VALID) return input >= size && output == (input - size) / stride + 1;
  if (padding != LITERT_PADDING_SAME || output != divide_up(input, stride)) return false;
  *pad_before = max_int(0, (output - 1) * stride + size - input) / 2;
  return true;
}

static bool read_padding(const Graph *graph, int padding, Op *op) {
  const Extent input = tensor_extent(graph, op->inputs[0]), output = tensor_extent(graph, op->output);
  Slide *slide = &op->slide;
  op->has_own_padding = padding != LITERT_PADDING_VALID;
  return read_axis(padding, input.height, output.height, slide->height, slide->stride_y, &slide->pad_top) &&
         read_axis(padding, input.width, output.width, slide->width, slide->stride_x, &slide->pad_left);
}

// Each reader below returns why the node is unsupported, or null.

static const char *read_conv(const Graph *graph, const LiteNode *node, Op *op) {
  const LiteConvOptions *options = node->options;
  if (!options || !is_float_4d(input_tensor(graph, node, 1))) return NOT_AN_IMAGE;
  op->weights = node->inputs->data[1];
  Op *source = producer(graph, op->weights);
  if (source && source->kind == OP_DENSIFY) {
    op->densify = source;
    op->weights = source->weights;
  }
  const LiteTensor *weights = &graph->context->tensors[op->weights], *bias = input_tensor(graph, node, 2);
  const int *dims = weights->dims->data;
  if (weights->allocation != LITERT_CONSTANT || (bias && !is_constant(bias, LITERT_FLOAT32, (size_t)dims[0])))
    return "the weights are not float32 constants";
  op->bias = bias ? node->inputs->data[2] : LITERT_NO_TENSOR;
  op->slide = (Slide){dims[1], dims[2], options->stride_y, options->stride_x, 0, 0};

  if (dims[1] != dims[2] || (dims[1] != 3 && dims[1] != 1)) return "not a 3x3 convolution";
  if (dims[3] != tensor_extent(graph, op->inputs[0]).channels) return "a grouped convolution";
  if (options->dilation_y != 1 || options->dilation_x != 1) return "a dilated convolution";
  if (options->stride_y > 2 || options->stride_x > 2) return "the stride is above 2";
  if (!read_activation(options->activation, &op->range)) return BAD_ACTIVATION;
  if (!read_padding(graph, options->padding, op) || dims[0] != tensor_extent(graph, op->output).channels)
    return BAD_EXTENT;
  const char *problem = weights_problem(weights);
  if (!problem) op->weight_count = count_weights(weights);
  return problem;
}

static const char *read_max_pool(const Graph *graph, const LiteNode *node, Op *op) {
  const LitePoolOptions *options = node->options;
  if (!options || !read_activation(options->activation, &op->range)) return BAD_ACTIVATION;
  op->slide = (Slide){options->height, options->width, options->stride_y, options->stride_x, 0, 0};
  return read_padding(graph, options->padding, op) ? NULL : BAD_EXTENT;
}

static const char *read_add(const Graph *graph, const LiteNode *node, Op *op) {
  const LiteAddOptions *options = node->options;
  const LiteTensor *addend = input_tensor(graph, node, 1);
  if (!is_activation(addend) || !same_dims(addend, input_tensor(graph, node, 0))) return "the addition broadcasts";
  op->inputs[1] = node->inputs->data[1];
  return !options || read_activation(options->activation, &op->range) ? NULL : BAD_ACTIVATION;
}

static const char *read_pad(const Graph *graph, const LiteNode *node, Op *op) {
  const LiteTensor *amounts = input_tensor(graph, node, 1), *value = input_tensor(graph, node, 2);
  if (!is_constant(amounts, LITERT_INT32, 8) || (value && !is_constant(value, LITERT_FLOAT32, 1)))
    return "the padding is not constant";
  const int32_t *pads = amounts->data;
  if (pads[0] || pads[1] || pads[6] || pads[7]) return "pads the batch or the channels";
  op->slide = (Slide){.pad_top = pads[2], .pad_left = pads[4]};
  op->pad_value = value ? *(const float *)value->data : 0;
  return NULL;
}

static const char *read_clamp(const Graph *graph, const LiteNode *node, Op *op) {
  return same_dims(input_tensor(graph, node, 0), &graph->context->tensors[op->output]) ? NULL : BAD_EXTENT;
}

static const struct {
  int builtin_code;
  OpKind kind;
  int activation;
  const char *(*read)(const Graph *, const LiteNode *, Op *);
} READERS[] = {
    {LITERT_CONV_2D, OP_CONV, LITERT_NO_ACTIVATION, read_conv},
    {LITERT_MAX_POOL_2D, OP_MAX_POOL, LITERT_NO_ACTIVATION, read_max_pool},
    {LITERT_ADD, OP_ADD, LITERT_NO_ACTIVATION, read_add},
    {LITERT_PAD, OP_PAD, LITERT_NO_ACTIVATION, read_pad},
    {LITERT_PADV2, OP_PAD, LITERT_NO_ACTIVATION, read_pad},
    {LITERT_RELU, OP_CLAMP, LITERT_ACTIVATION_RELU, read_clamp},
    {LITERT_RELU6, OP_CLAMP, LITERT_ACTIVATION_RELU6, read_clamp},
};

static void read_op(const Graph *graph, const LiteNode *node, int builtin_code, Op *op) {
  op->reason = "edgekit has no kernel for this operation";
  if (node->outputs->size != 1 || !input_tensor(graph, node, 0)) return;
  op->output = node->outputs->data[0];
  if (builtin_code == LITERT_DENSIFY && is_float_4d(input_tensor(graph, node, 0))) {
    op->kind = OP_DENSIFY;
    op->weights = node->inputs->data[0];
  }
  for (size_t i = 0; i < sizeof READERS / sizeof *READERS; i++) {
    if (READERS[i].builtin_code != builtin_code) continue;
    op->inputs[0] = node->inputs->data[0];
    read_activation(READERS[i].activation, &op->range);
    const bool has_images =
        is_activation(input_tensor(graph, node, 0)) && is_activation(&graph->context->tensors[op->output]);
    op->reason = has_images ? READERS[i].read(graph, node, op) : NOT_AN_IMAGE;
    if (!op->reason) op->kind = READERS[i].kind;
  }
}

bool read_graph(LiteContext *context, Graph *graph) {
  LiteInts *order;
  *graph = (Graph){.context = context};
  if (context->get_execution_plan(context, &order) != LITERT_OK) return false;
  graph->ops = calloc((size_t)order->size + 1, sizeof(Op));
  graph->uses = calloc(context->tensor_count + 1, sizeof(TensorUse));
  if (!graph->ops || !graph->uses) return false;

  for (; graph->op_count < order->size; graph->op_count++) {
    Op *op = &graph->ops[graph->op_count];
    LiteNode *node;
    LiteRegistration *registration;
    *op = (Op){.node = order->data[graph->op_count], .inputs = {LITERT_NO_TENSOR, LITERT_NO_TENSOR}};
    if (context->get_node(context, op->node, &node, &registration) != LITERT_OK) return false;
    read_op(graph, node, registration->builtin_code, op);
    for (int i = 0; i < node->inputs->size; i++) {
      if (node->inputs->data[i] == LITERT_NO_TENSOR) continue;
      graph->uses[node->inputs->data[i]].reads++;
      graph->uses[node->inputs->data[i]].last_reader = op;
    }
    for (int i = 0; i < node->outputs->size; i++)
      if (node->outputs->data[i] != LITERT_NO_TENSOR) graph->uses[node->outputs->data[i]].producer = op;
  }
  return true;
}

void free_graph(Graph *graph) {
  free(graph->ops);
  free(graph->uses);
}

Extent tensor_extent(const Graph *graph, int tensor) {
  const int *dims = graph->context->tensors[tensor].dims->data;
  return (Extent){dims[1], dims[2], dims[3]};
}

Op *foldable_pad(const Graph *graph, const Op *op) {
  if (op->kind != OP_CONV && op->kind != OP_MAX_POOL) return NULL;
  Op *pad = producer(graph, op->inputs[0]);
  if (!pad || pad->kind != OP_PAD || sole_reader(graph, pad->output) != op) return NULL;
  // A layer has one value for all of its padding. A convolution's is zero, and a pool's own is minus infinity.
  return (op->kind == OP_CONV ? pad->pad_value == 0 : !op->has_own_padding) ? pad : NULL;
}
