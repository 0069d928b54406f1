// The nodes that have weights or a window.
#include "reader.h"

// SAME padding puts the odd pixel below and to the right.
static bool read_axis(int padding, int input, int output, int size, int stride, int dilation, int *pad_before) {
  const int64_t reach = (size - 1ll) * dilation + 1;
  if (padding == LITERT_PADDING_VALID) return input >= reach && output == (input - reach) / stride + 1;
  if (padding != LITERT_PADDING_SAME || output != (input - 1) / stride + 1) return false;
  const int64_t total = (output - 1ll) * stride + reach - input;
  *pad_before = total < 0 ? 0 : total > INT32_MAX ? INT32_MAX : (int)(total / 2);
  return true;
}

// `wide` is what the window slides over, and `narrow` has a pixel for each of its places.
static const char *add_sliding(const Reader *reader, Node node, const Tensor *wide, const Tensor *narrow, int padding,
                               int activation) {
  Slide *slide = &node.slide;
  if (!is_image(wide) || !is_image(narrow)) return NOT_AN_IMAGE;
  if (min_int(slide->height, slide->width) < 1 || min_int(slide->stride_y, slide->stride_x) < 1 ||
      min_int(slide->dilation_y, slide->dilation_x) < 1)
    return "its window has no valid size";
  const Extent from = extent_of(wide), to = extent_of(narrow);
  const bool fits =
      read_axis(padding, from.height, to.height, slide->height, slide->stride_y, slide->dilation_y, &slide->pad_top) &&
      read_axis(padding, from.width, to.width, slide->width, slide->stride_x, slide->dilation_x, &slide->pad_left);
  node.has_own_padding = padding != LITERT_PADDING_VALID;
  return fits || reader->graph->has_open_sizes ? add_with_activation(reader, node, activation) : BAD_SHAPE;
}

static const char *add_weighted(const Reader *reader, Node node, LiteConvOptions options, int bias) {
  Graph *graph = reader->graph;
  const int weights = host_input(reader, 1);
  const char *problem =
      read_weights(reader->subgraph, &graph->pool, weights, bias, IMAGE_RANK, node.kind == OP_depthwise ? 3 : 0,
                   !holds_int8(output_of(graph, &node)), &node.weights);
  if (problem) return problem;
  const int *dims = reader->subgraph->context->tensors[weights].dims->data;
  node.weights_tensor = place_tensor(reader, weights);
  node.slide = (Slide){dims[1], dims[2], options.stride_y, options.stride_x, options.dilation_y, options.dilation_x};
  // Along a side of one tap a dilation means nothing.
  if (dims[1] == 1) node.slide.dilation_y = 1;
  if (dims[2] == 1) node.slide.dilation_x = 1;
  const Tensor *input = input_of(graph, &node), *output = output_of(graph, &node);
  node.padding = (float)input->quantisation.zero_point;
  const bool is_transposed = node.kind == OP_transposed_convolution;
  return add_sliding(reader, node, is_transposed ? output : input, is_transposed ? input : output, options.padding,
                     options.activation);
}

const char *read_convolution(const Reader *reader, Node node) {
  const LiteConvOptions *options = reader->host->options;
  return options ? add_weighted(reader, node, *options, host_input(reader, 2)) : NO_OPTIONS;
}

const char *read_depthwise(const Reader *reader, Node node) {
  const LiteDepthwiseOptions *given = reader->host->options;
  if (!given) return NO_OPTIONS;
  const LiteConvOptions options = {given->padding,    given->stride_x,   given->stride_y,
                                   given->activation, given->dilation_x, given->dilation_y};
  return add_weighted(reader, node, options, host_input(reader, 2));
}

// Its inputs are the output's shape, the weights, the image and the bias.
const char *read_transposed_convolution(const Reader *reader, Node node) {
  const LiteTransposedConvOptions *given = reader->host->options;
  if (!given) return NO_OPTIONS;
  if (!read_ints(reader->subgraph, host_input(reader, 0), IMAGE_RANK, (int[IMAGE_RANK]){0}))
    return "the output's size is not constant";
  node.inputs[0] = read_tensor(reader, host_input(reader, 2));
  const LiteConvOptions options = {given->padding, given->stride_x, given->stride_y, given->activation, 1, 1};
  return add_weighted(reader, node, options, host_input(reader, 3));
}

const char *read_pool(const Reader *reader, Node node) {
  const LitePoolOptions *options = reader->host->options;
  if (!options) return NO_OPTIONS;
  const Tensor *input = input_of(reader->graph, &node), *output = output_of(reader->graph, &node);
  const bool is_global =
      options->height == input->dims[1] && options->width == input->dims[2] && options->padding == LITERT_PADDING_VALID;
  if (node.kind == OP_average_pool && is_global) {
    node.kind = OP_mean;
    node.factor = 0;
    return add_with_activation(reader, node, options->activation);
  }
  node.slide = (Slide){options->height, options->width, options->stride_y, options->stride_x, 1, 1};
  node.padding = node.kind == OP_max_pool ? -INFINITY : (float)input->quantisation.zero_point;
  return add_sliding(reader, node, input, output, options->padding, options->activation);
}

// A bit for each axis, counted from the last. Zero if they are not constant, or not the tensor's.
static unsigned read_axes(const Reader *reader, const Tensor *input) {
  int axes[MAX_RANK], count = 1;
  while (count <= MAX_RANK && !read_ints(reader->subgraph, host_input(reader, 1), count, axes)) count++;
  unsigned bits = 0;
  for (int i = 0; count <= MAX_RANK && i < count; i++) {
    if (axes[i] < -input->rank || axes[i] >= input->rank) return 0;
    bits |= 1u << (axes[i] < 0 ? -1 - axes[i] : input->rank - 1 - axes[i]);
  }
  return bits;
}

const char *read_mean(const Reader *reader, Node node) {
  enum { LAST = 1, HEIGHT_AND_WIDTH = 6 };
  const Tensor *input = input_of(reader->graph, &node);
  unsigned axes = read_axes(reader, input);
  node.factor = reader->host->code == LITERT_SUM;
  if (input->rank == IMAGE_RANK && axes == HEIGHT_AND_WIDTH) return add_node(reader->graph, node);
  // Converters also list a batch of one.
  const LiteInts *signature =
      input->id == NO_TENSOR ? NULL : reader->subgraph->context->tensors[input->id].dims_signature;
  const bool is_open = signature && signature->size && signature->data[0] < 0;
  if (input->rank > 1 && input->dims[0] == 1 && !is_open) axes &= ~(1u << (input->rank - 1));
  node.kind = OP_channel_mean;
  return axes == LAST ? add_node(reader->graph, node)
                      : "it is neither over the height and the width nor over the last axis";
}

const char *read_softmax(const Reader *reader, Node node) {
  const LiteSoftmaxOptions *options = reader->host->options;
  if (!options) return NO_OPTIONS;
  node.factor = options->beta;
  return add_node(reader->graph, node);
}

const char *read_matrix_product(const Reader *reader, Node node) {
  const LiteBatchMatMulOptions *options = reader->host->options;
  if (!options) return NO_OPTIONS;
  if (options->transposes_first || reader->host->inputs->size != 2) return "it transposes its first input";
  node.inputs[node.input_count++] = read_tensor(reader, host_input(reader, 1));
  node.is_transposed = options->transposes_second;
  return add_node(reader->graph, node);
}

const char *read_matrix(const Reader *reader, Node node) {
  const bool is_lookup = node.kind == OP_lookup;
  const LiteFullyConnectedOptions *options = is_lookup ? &(LiteFullyConnectedOptions){0} : reader->host->options;
  if (!options) return NO_OPTIONS;
  if (options->weights_format) return "its weights are in another order";
  const char *problem = read_weights(reader->subgraph, &reader->graph->pool, host_input(reader, 1),
                                     is_lookup ? LITERT_NO_TENSOR : host_input(reader, 2), 2, 0,
                                     !holds_int8(output_of(reader->graph, &node)), &node.weights);
  node.weights_tensor = place_tensor(reader, host_input(reader, 1));
  node.padding = (float)input_of(reader->graph, &node)->quantisation.zero_point;
  return problem ?: add_with_activation(reader, node, options->activation);
}
