// The input lies in the output from `starts` on, and `padding` fills the rest.
#include <string.h>

#include "copying.h"
#include "cpu/elements.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  if (input->rank != output->rank) return BAD_SHAPE;
  for (int axis = 0; axis < input->rank; axis++)
    if (node->starts[axis] < 0 || node->starts[axis] > output->dims[axis] - input->dims[axis]) return BAD_SHAPE;
  return NULL;
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int, void *) {
  const size_t count = element_count(kernel_output(kernel));
  const float padding = kernel->node->padding;
  if (kernel_output(kernel)->type == TYPE_INT8) memset(operands->output.data, (int)padding, count);
  else
    for (float *to = (float *)operands->output.data, *end = to + count; to < end; to++) *to = padding;
  const Box whole = box_of(kernel_output(kernel));
  Box part = box_of(kernel_input(kernel));
  memcpy(part.to, whole.to, sizeof part.to);
  copy_box(part, operands->output.data + start_offset(kernel->node, &whole, whole.to), operands->input.data, 0, 1);
}

static bool suits_patches(const Graph *graph, const Node *node) {
  return keeps_pixels(graph, node) && starts_unit(graph, node, node->starts[3]) &&
         starts_unit(graph, node, input_of(graph, node)->dims[3]);
}

static void fill_planes(const Kernel *kernel, View view, int first_channel, int end_channel) {
  const bool as_int8 = is_int8(&kernel->layer);
  const int first = unit_count(first_channel, as_int8), end = unit_count(end_channel, as_int8);
  if (first == end) return;
  const Variant *variant = kernel->variant;
  char *start = view.data + first * view.plane;
  const size_t bytes = (end - first - 1) * view.plane + patch_positions(kernel->tiling.output) * variant->vector_bytes;
  if (as_int8) memset(start, (int)kernel->node->padding + variant->stored_offset, QUAD);
  else put_real(start, kernel->node->padding, variant->precision);
  for (size_t done = element_bytes(variant); done < bytes; done *= 2)
    memcpy(start + done, start, done < bytes - done ? done : bytes - done);
}

static void run(const Kernel *kernel, const Operands *operands, int, void *) {
  const int first = kernel->node->starts[3], channels = kernel->layer.input.channels;
  fill_planes(kernel, operands->output, 0, first);
  copy_planes(kernel, operands->output, first, operands->input, 0, channels);
  fill_planes(kernel, operands->output, first + channels, kernel->layer.output.channels);
}

const Op pad_op = {
    .name = "pad",
    .check = check,
    .suits_patches = suits_patches,
    .only_moves = true,
    .reference = {.prepare = prepare_one_task, .run = run_plainly},
    .patches = {planes_cost, prepare_one_task, run, .sharing = INPUTS_IN_OUTPUT},
};
