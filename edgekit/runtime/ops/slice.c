// On each axis, every `strides`th element from `starts` on, for as long as the output is.
#include "copying.h"

static const double HOST_COPY_COST = 30;

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  if (input->rank != output->rank) return "it changes the number of dimensions";
  for (int axis = 0; axis < input->rank; axis++) {
    if (node->strides[axis] < 1 || node->strides[axis] > LONGEST_SIDE) return "it runs backwards, or too far at a step";
    const int64_t last = node->starts[axis] + (int64_t)(output->dims[axis] - 1) * node->strides[axis];
    if (node->starts[axis] < 0 || last >= input->dims[axis]) return BAD_SHAPE;
  }
  return NULL;
}

static bool suits_patches(const Graph *graph, const Node *node) {
  return keeps_pixels(graph, node) && node->strides[3] == 1 && starts_unit(graph, node, node->starts[3]);
}

// XNNPACK takes no strides. LiteRT's own loops copy the last axis whole if they can, or else one element at a time.
static double host_cost(const Kernel *kernel) {
  const Tensor *output = kernel_output(kernel);
  const int last = output->rank - 1;
  int strided = -1;
  for (int axis = 0; axis <= last; axis++)
    if (kernel->node->strides[axis] > 1) strided = axis;
  const double copies = strided < 0 ? 0 : (double)element_count(output) / (strided == last ? 1 : output->dims[last]);
  return copy_cost(kernel->variant, output) + HOST_COPY_COST * copies;
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Box whole = box_of(kernel_input(kernel));
  Box part = box_of(kernel_output(kernel));
  for (int axis = 0; axis < part.rank; axis++) part.from[axis] = whole.from[axis] * kernel->node->strides[axis];
  copy_box(part, operands->output.data, operands->input.data + start_offset(kernel->node, &whole, whole.from), task,
           kernel->tasks);
}

static void run(const Kernel *kernel, const Operands *operands, int, void *) {
  copy_planes(kernel, operands->output, 0, operands->input, kernel->node->starts[3], kernel->layer.output.channels);
}

const Op slice_op = {
    .name = "slice",
    .check = check,
    .host_cost = host_cost,
    .suits_patches = suits_patches,
    .only_moves = true,
    .reference = {.run = run_plainly},
    .patches = {planes_cost, prepare_one_task, run, .sharing = OUTPUT_IN_INPUT},
};
