#include "ops.h"

#include "graph/layer.h"

// A kernel's generator has a bit for each vector that a row of its tile reads.
enum { LONGEST_REACH = 96 };

static bool has_one_image(const Graph *graph, const Node *node) {
  return is_one_image(input_of(graph, node)) && is_one_image(output_of(graph, node));
}

static bool reads_one_image(const Graph *graph, const Node *node) { return is_one_image(input_of(graph, node)); }

static bool has_small_window(const Graph *graph, const Node *node) {
  const Slide slide = node->slide;
  const int longest_stride = node->kind == OP_convolution ? 2 : MAX_SIDE;
  return has_one_image(graph, node) && max_int(slide.height, slide.width) <= MAX_SIDE &&
         max_int(slide.stride_y, slide.stride_x) <= longest_stride &&
         max_int(reach_down(slide), reach_across(slide)) <= LONGEST_REACH;
}

static bool is_one_vector(const Graph *graph, const Node *node) {
  return element_count(input_of(graph, node)) == (size_t)node->weights.channels;
}

static bool always(const Graph *, const Node *) { return true; }

static bool (*const CONDITIONS[OP_COUNT])(const Graph *, const Node *) = {
    [OP_average_pool] = has_one_image,
    [OP_concatenate] = always,
    [OP_convolution] = has_small_window,
    [OP_depth_to_space] = has_one_image,
    [OP_depthwise] = has_small_window,
    [OP_elementwise] = always,
    [OP_fully_connected] = is_one_vector,
    [OP_gather_channels] = has_one_image,
    [OP_max_pool] = has_one_image,
    [OP_mean] = reads_one_image,
    [OP_pad] = has_one_image,
    [OP_reshape] = always,
    [OP_resize] = has_one_image,
    [OP_slice] = always,
    [OP_softmax] = always,
    [OP_space_to_depth] = has_one_image,
    [OP_transpose] = always,
};

bool has_gpu_steps(const Graph *, const Node *node) {
  int operands = 0;
  for (int i = 0; i < node->step_count; i++) operands += has_operand(&node->steps[i]);
  return operands <= (node->kind != OP_fully_connected && node->kind != OP_mean);
}

static bool has_floats(const Tensor *tensor) { return tensor->type == TYPE_FLOAT32 && element_count(tensor); }

bool runs_on_gpu(const Graph *graph, const Node *node) {
  if (!CONDITIONS[node->kind] || !has_floats(output_of(graph, node)) || node->weights.storage == STORED_SCALED)
    return false;
  for (int read = 0; read < read_count(node); read++)
    if (tensor_read(node, read) != NO_TENSOR && !has_floats(&graph->tensors[tensor_read(node, read)])) return false;
  return CONDITIONS[node->kind](graph, node) && has_gpu_steps(graph, node);
}

double multiply_adds(const Graph *graph, const Node *node) {
  const Extent output = layer_of(graph, node, false).output;
  return all_weights(&node->weights) * (node->kind == OP_fully_connected ? 1 : (double)output.height * output.width);
}
