#include "ops.h"

#include "graph/layer.h"

static bool is_one_image(const Graph *graph, const Node *node) {
  return is_image(input_of(graph, node)) && input_of(graph, node)->dims[0] == 1;
}

static bool has_small_window(const Graph *graph, const Node *node) {
  const Slide slide = node->slide;
  const int longest_stride = node->kind == OP_convolution ? 2 : MAX_SIDE;
  return is_one_image(graph, node) && !is_dilated(slide) && max_int(slide.height, slide.width) <= MAX_SIDE &&
         max_int(slide.stride_y, slide.stride_x) <= longest_stride;
}

static bool keeps_shape(const Graph *graph, const Node *node) {
  return is_one_image(graph, node) && same_shape(input_of(graph, node), output_of(graph, node));
}

static bool pads_pixels(const Graph *graph, const Node *node) {
  const Tensor *output = output_of(graph, node);
  return is_one_image(graph, node) && is_image(output) && output->dims[0] == 1 &&
         output->dims[3] == input_of(graph, node)->dims[3];
}

static bool is_one_vector(const Graph *graph, const Node *node) {
  return element_count(input_of(graph, node)) == (size_t)node->weights.channels;
}

static bool always(const Graph *, const Node *) { return true; }

static bool (*const CONDITIONS[OP_COUNT])(const Graph *, const Node *) = {
    [OP_average_pool] = has_small_window,
    [OP_convolution] = has_small_window,
    [OP_depthwise] = has_small_window,
    [OP_elementwise] = keeps_shape,
    [OP_fully_connected] = is_one_vector,
    [OP_max_pool] = has_small_window,
    [OP_mean] = is_one_image,
    [OP_pad] = pads_pixels,
    [OP_reshape] = always,
};

bool runs_on_gpu(const Graph *graph, const Node *node) {
  if (!CONDITIONS[node->kind] || output_of(graph, node)->type != TYPE_FLOAT32 || node->weights.storage == STORED_SCALED)
    return false;
  for (int read = 0; read < read_count(node); read++)
    if (tensor_read(node, read) != NO_TENSOR && graph->tensors[tensor_read(node, read)].constant) return false;
  return CONDITIONS[node->kind](graph, node) && layer_of(graph, node, true).step_count == node->step_count;
}

double multiply_adds(const Graph *graph, const Node *node) {
  const Extent output = layer_of(graph, node, false).output;
  return all_weights(&node->weights) * (node->kind == OP_fully_connected ? 1 : (double)output.height * output.width);
}
