// Max-pools, and average pools, which leave their padding out of the average.
#include "window.h"

enum { LONGEST_WINDOW = 64 };

// The input's patches are a stride times the output's, so a stride far beyond the image would take memory for nothing.
static const char *check(const Graph *graph, const Node *node) {
  const char *reason = check_window(graph, node, LONGEST_WINDOW, LONGEST_WINDOW);
  if (reason) return reason;
  const Extent input = extent_of(input_of(graph, node));
  if (input.channels != output_of(graph, node)->dims[3]) return BAD_SHAPE;
  const bool overshoots = node->slide.stride_y > max_int(MAX_STRIDE, input.height) ||
                          node->slide.stride_x > max_int(MAX_STRIDE, input.width);
  return overshoots ? "the stride is too long" : NULL;
}

static void run_average(const Kernel *kernel, const Operands *operands, int task, void *) {
  kernel->variant->average_pool(kernel->packed, operands, region_of(kernel, task));
}

const Op max_pool_op = {
    .name = "max-pool",
    .check = check,
    .host_cost = host_window_cost,
    .fuses = FUSES_ANY_OPERAND,
    .only_moves = true,
    .reference = {WINDOW_REFERENCE},
    .patches = {cost_channelwise, prepare_channelwise, run_channelwise, .layer_steps = A_CLAMP},
};

const Op average_pool_op = {
    .name = "average-pool",
    .check = check,
    .host_cost = host_window_cost,
    .fuses = FUSES_ANY_OPERAND,
    .only_moves = true,
    .reference = {WINDOW_REFERENCE},
    .patches = {cost_channelwise, prepare_channelwise, run_average, .layer_steps = A_CLAMP},
};
