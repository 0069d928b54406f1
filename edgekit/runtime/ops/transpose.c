// Each of the output's axes is the input's at its place in `permutation`.
#include "copying.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  unsigned seen = 0;
  for (int axis = 0; axis < input->rank; axis++)
    if ((unsigned)node->permutation[axis] < MAX_RANK) seen |= 1u << node->permutation[axis];
  if (input->rank != output->rank || seen != (1u << input->rank) - 1) return "its order is not one of its axes";
  for (int axis = 0; axis < input->rank; axis++)
    if (output->dims[axis] != input->dims[node->permutation[axis]]) return BAD_SHAPE;
  return NULL;
}

// Axes that stay neighbours become one, and those of one element go.
static Box merged_box(const Kernel *kernel) {
  const Box input = box_of(kernel_input(kernel)), output = box_of(kernel_output(kernel));
  Box box = {.element_bytes = input.element_bytes};
  for (int axis = 0; axis < output.rank; axis++) {
    const ptrdiff_t from = input.from[kernel->node->permutation[axis]];
    if (output.dims[axis] == 1) continue;
    if (!box.rank || box.from[box.rank - 1] != from * output.dims[axis]) box.dims[box.rank++] = 1;
    box.dims[box.rank - 1] *= output.dims[axis];
    box.to[box.rank - 1] = output.to[axis];
    box.from[box.rank - 1] = from;
  }
  return box;
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  copy_box(merged_box(kernel), operands->output.data, operands->input.data, task, kernel->tasks);
}

static double host_cost(const Kernel *kernel) { return conversion_cost(kernel->variant, kernel_output(kernel)); }

static bool swaps_last_two(const Box *box) {
  return (box->rank == 2 || box->rank == 3) && box->from[box->rank - 2] == 1;
}

static double cost(Kernel *kernel) {
  const Box box = merged_box(kernel);
  return host_cost(kernel) * (swaps_last_two(&box) || !box.rank || box.from[box.rank - 1] == 1 ? 1 : 3);
}

// Going between channel-last and channel-first swaps two axes of each image.
static void run(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  const Box box = merged_box(kernel);
  if (!swaps_last_two(&box)) {
    run_plainly(kernel, operands, task, scratch);
    return;
  }
  const int columns = box.dims[box.rank - 2], rows = box.dims[box.rank - 1];
  const size_t from_step = (size_t)box.from[box.rank - 1], first = (size_t)share_start(rows, task, kernel->tasks);
  for (int i = 0; i < (box.rank == 3 ? box.dims[0] : 1); i++)
    kernel->variant->transpose(operands->output.data + (i * box.to[0] + first) * box.element_bytes, (size_t)rows,
                               operands->input.data + (i * box.from[0] + first * from_step) * box.element_bytes,
                               from_step, share_start(rows, task + 1, kernel->tasks) - (int)first, columns);
}

const Op transpose_op = {"transpose",
                         check,
                         .host_cost = host_cost,
                         .only_moves = true,
                         .reference = {.run = run_plainly},
                         .channel_last = {cost, .run = run}};
