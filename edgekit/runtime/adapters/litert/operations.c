#include "operations.h"

#include "cpu/matrix.h"
#include "tensors.h"

static const char NOT_AN_IMAGE[] = "needs float32 or int8 tensors of four dimensions, within the size limits";
static const char BAD_ACTIVATION[] = "the fused activation is not a ReLU";
static const char BAD_EXTENT[] = "the output's size does not follow from the input's";

static const LiteTensor *input_tensor(const Graph *graph, const LiteNode *node, int position) {
  if (position >= node->inputs->size || node->inputs->data[position] == LITERT_NO_TENSOR) return NULL;
  return &graph->context->tensors[node->inputs->data[position]];
}

static bool same_dims(const LiteTensor *a, const LiteTensor *b) {
  for (int axis = 0; axis < 4; axis++)
    if (a->dims->data[axis] != b->dims->data[axis]) return false;
  return true;
}

static float quantised(float real, Quantisation quantisation) {
  const float steps = clamp(real / quantisation.scale, (Range){-256, 256});
  const int stored = (int)(steps + (steps < 0 ? -0.5f : 0.5f)) + quantisation.zero_point;
  return clamp((float)stored, (Range){INT8_MIN, INT8_MAX});
}

static bool read_activation(int activation, Layer *layer) {
  static const Range RANGES[] = {
      [LITERT_NO_ACTIVATION] = {-INFINITY, INFINITY},
      [LITERT_ACTIVATION_RELU] = {0, INFINITY},
      [LITERT_ACTIVATION_UNIT] = {-1, 1},
      [LITERT_ACTIVATION_RELU6] = {0, 6},
  };
  if ((unsigned)activation >= sizeof RANGES / sizeof *RANGES) return false;
  const Range real = RANGES[activation];
  const Quantisation result = layer->quantisation.result;
  layer->after_add = is_int8(layer) ? (Range){quantised(real.low, result), quantised(real.high, result)} : real;
  return true;
}

// SAME padding puts the odd pixel below and to the right.
static bool read_axis(int padding, int input, int output, int size, int stride, int *pad_before) {
  if (size < 1 || stride < 1) return false;
  if (padding == LITERT_PADDING_VALID) return input >= size && output == (input - size) / stride + 1;
  if (padding != LITERT_PADDING_SAME || output != divide_up(input, stride)) return false;
  *pad_before = max_int(0, (output - 1) * stride + size - input) / 2;
  return true;
}

// Each reader below returns why the node is unsupported, or null.

static const char *read_slide(Slide slide, int padding, int activation, Op *op) {
  Layer *layer = &op->layer;
  if (slide.height > MAX_SIDE || slide.width > MAX_SIDE) return "the kernel is larger than 7x7";
  if (max_int(slide.stride_y, slide.stride_x) > (op->kind == OP_CONV ? MAX_STRIDE : MAX_SIDE))
    return op->kind == OP_CONV ? "the stride is above 2" : "the stride is above 7";
  if (!read_axis(padding, layer->input.height, layer->output.height, slide.height, slide.stride_y, &slide.pad_top) ||
      !read_axis(padding, layer->input.width, layer->output.width, slide.width, slide.stride_x, &slide.pad_left))
    return BAD_EXTENT;
  layer->slide = slide;
  op->has_own_padding = padding != LITERT_PADDING_VALID;
  return read_activation(activation, layer) ? NULL : BAD_ACTIVATION;
}

// The sparse tensor behind a node's weights, or the weights themselves.
static const LiteTensor *stored_weights(const Graph *graph, const LiteNode *node, Op *op) {
  Op *source = producer(graph, node->inputs->data[1]);
  if (!source || source->kind != OP_DENSIFY) return input_tensor(graph, node, 1);
  op->densify = source;
  return &graph->context->tensors[source->inputs[0]];
}

static const char *read_weighted(const Graph *graph, const LiteNode *node, LiteConvOptions options, Op *op) {
  const LiteTensor *weights = input_tensor(graph, node, 1);
  if (!weights) return NOT_AN_IMAGE;
  if (options.dilation_y != 1 || options.dilation_x != 1) return "a dilated convolution";
  const LiteTensor *stored = stored_weights(graph, node, op);
  const bool is_depthwise = op->kind == OP_DEPTHWISE;
  Layer *layer = &op->layer;
  const char *problem =
      read_weights(weights, stored, input_tensor(graph, node, 2), IMAGE_RANK, is_depthwise ? 3 : 0, &op->weights);
  if (problem) return problem;
  if (op->weights.is_int8 != is_int8(layer)) return "the weights and the activations differ in type";
  if (op->weights.channels != layer->input.channels) return "a grouped convolution";
  if (is_depthwise ? op->weights.filters != 1 || layer->input.channels != layer->output.channels
                   : op->weights.filters != layer->output.channels)
    return BAD_EXTENT;
  layer->operation = is_depthwise ? DEPTHWISE : CONVOLUTION;
  layer->padding = (float)layer->quantisation.input.zero_point;
  const Slide slide = {weights->dims->data[1], weights->dims->data[2], options.stride_y, options.stride_x};
  return read_slide(slide, options.padding, options.activation, op);
}

static const char *read_conv(const Graph *graph, const LiteNode *node, Op *op) {
  return node->options ? read_weighted(graph, node, *(const LiteConvOptions *)node->options, op) : BAD_ACTIVATION;
}

static const char *read_depthwise(const Graph *graph, const LiteNode *node, Op *op) {
  const LiteDepthwiseOptions *given = node->options;
  if (!given) return BAD_ACTIVATION;
  const LiteConvOptions options = {given->padding,    given->stride_x,   given->stride_y,
                                   given->activation, given->dilation_x, given->dilation_y};
  return read_weighted(graph, node, options, op);
}

static const char *keeps_values(const Layer *layer) {
  const Quantisation input = layer->quantisation.input, result = layer->quantisation.result;
  if (layer->input.channels != layer->output.channels) return BAD_EXTENT;
  return input.scale == result.scale && input.zero_point == result.zero_point ? NULL : "it changes the int8 scale";
}

static const char *read_max_pool(const Graph *, const LiteNode *node, Op *op) {
  const LitePoolOptions *options = node->options;
  if (!options) return BAD_ACTIVATION;
  const Slide slide = {options->height, options->width, options->stride_y, options->stride_x};
  return keeps_values(&op->layer) ?: read_slide(slide, options->padding, options->activation, op);
}

static const char *read_average_pool(const Graph *graph, const LiteNode *node, Op *op) {
  const LitePoolOptions *options = node->options;
  const Extent input = op->layer.input, output = op->layer.output;
  const bool is_global = options && options->height == input.height && options->width == input.width &&
                         options->padding == LITERT_PADDING_VALID && output.height == 1 && output.width == 1;
  if (!is_global) return read_max_pool(graph, node, op);
  op->kind = OP_MEAN;
  op->factor = 1.0f / (float)(input.height * input.width);
  return read_activation(options->activation, &op->layer) ? keeps_values(&op->layer) : BAD_ACTIVATION;
}

static const char *read_add(const Graph *graph, const LiteNode *node, Op *op) {
  const LiteAddOptions *options = node->options;
  const LiteTensor *first = input_tensor(graph, node, 0), *second = input_tensor(graph, node, 1);
  if (!is_image(second) || second->type != first->type || !same_dims(first, second)) return "the addition broadcasts";
  if (!same_dims(first, &graph->context->tensors[op->output])) return BAD_EXTENT;
  op->inputs[1] = node->inputs->data[1];
  op->layer.adds = true;
  op->layer.quantisation.before_add = op->layer.quantisation.input;
  op->layer.quantisation.residual = quantisation_of(second);
  return read_activation(options ? options->activation : LITERT_NO_ACTIVATION, &op->layer) ? NULL : BAD_ACTIVATION;
}

static const char *read_pad(const Graph *graph, const LiteNode *node, Op *op) {
  const LiteTensor *amounts = input_tensor(graph, node, 1), *value = input_tensor(graph, node, 2);
  Layer *layer = &op->layer;
  if (!is_constant(amounts, LITERT_INT32, 8) || (value && !is_constant(value, input_tensor(graph, node, 0)->type, 1)))
    return "the padding is not constant";
  const int32_t *pads = amounts->data;
  if (pads[0] || pads[1] || pads[6] || pads[7]) return "pads the batch or the channels";
  if (pads[2] < 0 || pads[2] > layer->output.height || pads[4] < 0 || pads[4] > layer->output.width) return BAD_EXTENT;
  layer->slide = (Slide){.pad_top = pads[2], .pad_left = pads[4]};
  layer->padding = value ? stored_value(value->data, is_int8(layer), 0) : (float)layer->quantisation.input.zero_point;
  return keeps_values(layer);
}

static const char *read_clamp(const Graph *graph, const LiteNode *node, Op *op) {
  if (!same_dims(input_tensor(graph, node, 0), &graph->context->tensors[op->output])) return BAD_EXTENT;
  return keeps_values(&op->layer);
}

static const char *read_matrix(const Graph *graph, const LiteNode *node, Op *op) {
  const LiteTensor *input = input_tensor(graph, node, 0), *weights = input_tensor(graph, node, 1);
  const LiteTensor *output = &graph->context->tensors[op->output];
  const bool is_lookup = op->kind == OP_LOOKUP;
  if (!weights || weights->type != LITERT_FLOAT32 || output->type != LITERT_FLOAT32 || input->sparsity ||
      input->type != (is_lookup ? LITERT_INT32 : LITERT_FLOAT32))
    return "edgekit's kernel for it is for float32";
  const char *problem = read_weights(weights, stored_weights(graph, node, op), input_tensor(graph, node, 2),
                                     MATRIX_RANK, 0, &op->weights);
  if (problem) return problem;
  const size_t rows = (size_t)op->weights.filters, columns = (size_t)op->weights.channels;
  const size_t bytes_in = (is_lookup ? 1 : columns) * sizeof(float), batch = input->bytes / bytes_in;
  if (batch < 1 || batch > UINT16_MAX) return "the batch is empty or above 65,535";
  if (input->bytes % bytes_in || output->bytes != batch * (is_lookup ? columns : rows) * sizeof(float))
    return BAD_EXTENT;
  op->batch = (int)batch;
  if (is_lookup) return NULL;
  op->layer.input = (Extent){1, 1, (int)columns};
  op->layer.output = (Extent){1, 1, (int)rows};
  if (columns > MAX_MATRIX_COLUMNS) return "it has more than 32,767 inputs";
  const LiteFullyConnectedOptions *options = node->options;
  return options && !options->weights_format && read_activation(options->activation, &op->layer) ? NULL
                                                                                                 : BAD_ACTIVATION;
}

static const struct {
  int builtin_code;
  OpKind kind;
  int activation;
  const char *(*read)(const Graph *, const LiteNode *, Op *);
} READERS[] = {
    {LITERT_CONV_2D, OP_CONV, LITERT_NO_ACTIVATION, read_conv},
    {LITERT_DEPTHWISE_CONV_2D, OP_DEPTHWISE, LITERT_NO_ACTIVATION, read_depthwise},
    {LITERT_MAX_POOL_2D, OP_MAX_POOL, LITERT_NO_ACTIVATION, read_max_pool},
    {LITERT_AVERAGE_POOL_2D, OP_AVERAGE_POOL, LITERT_NO_ACTIVATION, read_average_pool},
    {LITERT_ADD, OP_ADD, LITERT_NO_ACTIVATION, read_add},
    {LITERT_PAD, OP_PAD, LITERT_NO_ACTIVATION, read_pad},
    {LITERT_PADV2, OP_PAD, LITERT_NO_ACTIVATION, read_pad},
    {LITERT_RELU, OP_CLAMP, LITERT_ACTIVATION_RELU, read_clamp},
    {LITERT_RELU6, OP_CLAMP, LITERT_ACTIVATION_RELU6, read_clamp},
};

// The layer that passes its input on, but for an activation.
static Layer plain_layer(const LiteTensor *input, const LiteTensor *output, int activation) {
  Layer layer = {MAX_POOL, extent_of(input), extent_of(output), {1, 1, 1, 1}, -INFINITY};
  layer.quantisation.input = quantisation_of(input);
  layer.quantisation.before_add = layer.quantisation.result = quantisation_of(output);
  layer.before_add = is_int8(&layer) ? (Range){INT8_MIN, INT8_MAX} : UNBOUNDED;
  read_activation(activation, &layer);
  return layer;
}

static bool reduces_pixels(const LiteTensor *axes) {
  if (!is_constant(axes, LITERT_INT32, 2)) return false;
  const int32_t *given = axes->data;
  for (int i = 0; i < 2; i++)
    if ((given[i] == 1 || given[i] == -3) && (given[!i] == 2 || given[!i] == -2)) return true;
  return false;
}

// These two may give a tensor of any rank.
static void read_flattening(const Graph *graph, const LiteNode *node, int builtin_code, Op *op) {
  const LiteTensor *input = input_tensor(graph, node, 0), *output = &graph->context->tensors[op->output];
  if (input->type != LITERT_FLOAT32 || output->type != LITERT_FLOAT32 || input->sparsity || !output->bytes) return;
  if (builtin_code == LITERT_RESHAPE && input->bytes == output->bytes) op->kind = OP_RESHAPE;
  if (builtin_code != LITERT_MEAN && builtin_code != LITERT_SUM) return;
  if (!is_image(input) || !reduces_pixels(input_tensor(graph, node, 1))) return;
  const Extent extent = extent_of(input);
  if (output->bytes != extent.channels * sizeof(float)) return;
  op->kind = OP_MEAN;
  op->layer = (Layer){.input = extent, .output = {1, 1, extent.channels}, .after_add = UNBOUNDED};
  op->factor = builtin_code == LITERT_SUM ? 1 : 1.0f / (float)(extent.height * extent.width);
}

void read_op(const Graph *graph, const LiteNode *node, int builtin_code, Op *op) {
  if (builtin_code == LITERT_DELEGATE) return;
  op->reason = "edgekit has no kernel for this operation";
  const LiteTensor *input = input_tensor(graph, node, 0);
  if (node->outputs->size != 1 || node->outputs->data[0] == LITERT_NO_TENSOR || !input) return;
  op->inputs[0] = node->inputs->data[0];
  op->output = node->outputs->data[0];
  if (builtin_code == LITERT_DENSIFY) op->kind = OP_DENSIFY;
  if (builtin_code == LITERT_FULLY_CONNECTED || builtin_code == LITERT_EMBEDDING_LOOKUP) {
    op->kind = builtin_code == LITERT_FULLY_CONNECTED ? OP_MATRIX : OP_LOOKUP;
    if ((op->reason = read_matrix(graph, node, op))) op->kind = OP_UNSUPPORTED;
  }
  if (graph->is_for_gpu) read_flattening(graph, node, builtin_code, op);
  const LiteTensor *output = &graph->context->tensors[op->output];
  for (size_t i = 0; i < sizeof READERS / sizeof *READERS; i++) {
    if (READERS[i].builtin_code != builtin_code || (READERS[i].kind == OP_AVERAGE_POOL && !graph->is_for_gpu)) continue;
    op->reason = NOT_AN_IMAGE;
    if (!is_image(input) || !is_image(output) || input->type != output->type) return;
    op->kind = READERS[i].kind;
    op->layer = plain_layer(input, output, READERS[i].activation);
    op->reason = input->dims->data[0] == output->dims->data[0] ? READERS[i].read(graph, node, op) : BAD_EXTENT;
    if (op->reason) op->kind = OP_UNSUPPORTED;
  }
}
