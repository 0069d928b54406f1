// The nodes that move values about.
#include "reader.h"

static const char NOT_CONSTANT[] = "its sizes or indices are not constant";

static int from_start(int place, int length) { return place < 0 ? place + length : place; }

static bool read_input_ints(const Reader *reader, int position, int count, int *values) {
  return read_ints(reader->subgraph, host_input(reader, position), count, values);
}

const char *read_concatenation(const Reader *reader, Node node) {
  const LiteConcatenationOptions *options = reader->host->options;
  if (!options) return NO_OPTIONS;
  if (options->activation) return "it has a fused activation";
  for (; node.input_count < reader->host->inputs->size; node.input_count++)
    node.inputs[node.input_count] = read_tensor(reader, host_input(reader, node.input_count));
  node.axis = from_start(options->axis, output_of(reader->graph, &node)->rank);
  return add_node(reader->graph, node);
}

const char *read_depth_to_space(const Reader *reader, Node node) {
  const LiteDepthToSpaceOptions *options = reader->host->options;
  if (!options) return NO_OPTIONS;
  node.slide.stride_y = node.slide.stride_x = options->block;
  return add_node(reader->graph, node);
}

const char *read_gather(const Reader *reader, Node node) {
  const LiteGatherOptions *options = reader->host->options;
  const Tensor *output = output_of(reader->graph, &node);
  if (!options || options->batch_axes || from_start(options->axis, IMAGE_RANK) != 3 || !is_image(output))
    return "it does not gather an image's channels";
  int *channels = POOL_ARRAY(&reader->graph->pool, int, output->dims[3]);
  if (!(node.channels = channels)) return OUT_OF_MEMORY;
  return read_input_ints(reader, 1, output->dims[3], channels) ? add_node(reader->graph, node) : NOT_CONSTANT;
}

const char *read_pad(const Reader *reader, Node node) {
  const Tensor *input = input_of(reader->graph, &node);
  int amounts[2 * MAX_RANK];
  if (!read_input_ints(reader, 1, 2 * input->rank, amounts)) return "the padding is not constant";
  for (int axis = 0; axis < input->rank; axis++) node.starts[axis] = amounts[2 * axis];
  node.padding = (float)input->quantisation.zero_point;
  if (host_input(reader, 2) == LITERT_NO_TENSOR) return add_node(reader->graph, node);
  const LiteTensor *tensors = reader->subgraph->context->tensors;
  const void *value = read_constant(reader->subgraph, &reader->graph->pool, host_input(reader, 2));
  if (!value || input->type == TYPE_OPAQUE || tensors[host_input(reader, 2)].type != tensors[input->id].type)
    return "the padding is not constant";
  node.padding = stored_value(value, input->type == TYPE_INT8 ? STORED_INT8 : STORED_FLOAT32, 0);
  return add_node(reader->graph, node);
}

const char *read_reshape(const Reader *reader, Node node) {
  const int shape = host_input(reader, 1);
  return shape == LITERT_NO_TENSOR || stored_tensor(reader->subgraph, shape) ? add_node(reader->graph, node)
                                                                             : NOT_CONSTANT;
}

const char *read_resize(const Reader *reader, Node node) {
  const LiteResizeOptions *options = reader->host->options ?: &(LiteResizeOptions){0};
  node.resizing =
      (Resizing){reader->host->code == LITERT_RESIZE_BILINEAR, options->aligns_corners, options->has_half_pixels};
  node.axis = 1;
  return read_input_ints(reader, 1, 2, (int[2]){0}) ? add_node(reader->graph, node) : NOT_CONSTANT;
}

// Where a slice ends follows from the size that LiteRT gave its output.
const char *read_slice(const Reader *reader, Node node) {
  const Tensor *input = input_of(reader->graph, &node);
  const bool is_strided = reader->host->code == LITERT_STRIDED_SLICE;
  const LiteStridedSliceOptions *options = is_strided ? reader->host->options : &(LiteStridedSliceOptions){0};
  if (!options) return NO_OPTIONS;
  if (options->ellipsis_mask || options->new_axis_mask || options->shrink_mask)
    return "it changes the number of dimensions";
  if (!read_input_ints(reader, 1, input->rank, node.starts) || !read_input_ints(reader, 2, input->rank, node.strides) ||
      (is_strided && !read_input_ints(reader, 3, input->rank, node.strides)))
    return NOT_CONSTANT;
  for (int axis = 0; axis < input->rank; axis++) {
    if (!is_strided) node.strides[axis] = 1;
    else if (options->begin_mask >> axis & 1) node.starts[axis] = 0;
    else node.starts[axis] = max_int(0, from_start(node.starts[axis], input->dims[axis]));
  }
  return add_node(reader->graph, node);
}

// A slice for each output. SPLIT has its axis first, and SPLIT_V has it after the sizes.
const char *read_split(const Reader *reader, Node node) {
  const bool is_even = reader->host->code == LITERT_SPLIT;
  const int input = read_tensor(reader, host_input(reader, is_even)), rank = reader->graph->tensors[input].rank;
  int axis;
  if (!read_input_ints(reader, is_even ? 0 : 2, 1, &axis) ||
      (!is_even && !stored_tensor(reader->subgraph, host_input(reader, 1))))
    return NOT_CONSTANT;
  if ((axis = from_start(axis, rank)) < 0 || axis >= rank) return "its axis is not one of the input's";
  for (int i = 0; i < rank; i++) node.strides[i] = 1;
  for (int i = 0; i < reader->host->outputs->size; i++) {
    if (!(node.inputs = POOL_ARRAY(&reader->graph->pool, int, 1))) return OUT_OF_MEMORY;
    node.inputs[0] = input;
    node.output = place_tensor(reader, reader->host->outputs->data[i]);
    const char *problem = add_node(reader->graph, node);
    if (problem) return problem;
    node.starts[axis] = min_int(MAX_ELEMENTS, node.starts[axis] + output_of(reader->graph, &node)->dims[axis]);
  }
  return NULL;
}

const char *read_transpose(const Reader *reader, Node node) {
  const int rank = input_of(reader->graph, &node)->rank;
  if (!read_input_ints(reader, 1, rank, node.permutation)) return NOT_CONSTANT;
  for (int axis = 0; axis < rank; axis++) node.permutation[axis] = from_start(node.permutation[axis], rank);
  return add_node(reader->graph, node);
}
