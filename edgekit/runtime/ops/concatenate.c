#include "copying.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *output = output_of(graph, node);
  if (node->axis < 0 || node->axis >= output->rank) return "its axis is not one of the output's";
  int64_t length = 0;
  for (int i = 0; i < node->input_count; i++) {
    Tensor widened = graph->tensors[node->inputs[i]];
    length += widened.dims[node->axis];
    widened.dims[node->axis] = output->dims[node->axis];
    if (!same_shape(&widened, output)) return BAD_SHAPE;
  }
  return length == output->dims[node->axis] ? NULL : BAD_SHAPE;
}

static bool suits_patches(const Graph *graph, const Node *node) {
  for (int i = 0; i < node->input_count - 1; i++)
    if (!starts_unit(graph, node, graph->tensors[node->inputs[i]].dims[3])) return false;
  return node->axis == 3 && keeps_pixels(graph, node);
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Node *node = kernel->node;
  const Box whole = box_of(kernel_output(kernel));
  char *to = operands->output.data;
  for (int i = 0; i < node->input_count; i++) {
    Box part = box_of(&kernel->graph->tensors[node->inputs[i]]);
    for (int axis = 0; axis < part.rank; axis++) part.to[axis] = whole.to[axis];
    copy_box(part, to, operands->inputs[i].data, task, kernel->tasks);
    to += part.dims[node->axis] * whole.to[node->axis] * whole.element_bytes;
  }
}

static void run(const Kernel *kernel, const Operands *operands, int, void *) {
  for (int i = 0, first = 0; i < kernel->node->input_count; i++) {
    const int channels = kernel->graph->tensors[kernel->node->inputs[i]].dims[3];
    copy_planes(kernel, operands->output, first, operands->inputs[i], 0, channels);
    first += channels;
  }
}

const Op concatenate_op = {
    .name = "concatenate",
    .check = check,
    .suits_patches = suits_patches,
    .only_moves = true,
    .reference = {.run = run_plainly},
    .patches = {planes_cost, prepare_one_task, run, .sharing = INPUTS_IN_OUTPUT},
};
