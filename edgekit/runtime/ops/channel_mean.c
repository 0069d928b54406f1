// The sum along the last axis, times `factor`, or with that at zero, the mean. The output may have any rank.
// With element-wise steps, this is how files spell layer norm.
#include "rowwise.h"

static const char *check(const Graph *graph, const Node *node) {
  return element_count(output_of(graph, node)) == row_count(input_of(graph, node)) ? NULL : BAD_SHAPE;
}

static float factor_of(const Kernel *kernel) {
  return kernel->node->factor > 0 ? kernel->node->factor : 1.0f / (float)side_from_end(kernel_input(kernel), 0);
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Tensor *input = kernel_input(kernel);
  const size_t length = (size_t)side_from_end(input, 0);
  for (size_t row = (size_t)task; row < row_count(input); row += kernel->tasks) {
    double sum = 0;
    for (size_t i = 0; i < length; i++) sum += real_at(input, operands->input.data, row * length + i);
    put_result(kernel, operands->output.data, row, sum * factor_of(kernel));
  }
}

static double host_cost(const Kernel *kernel) {
  return 3 * vector_count(kernel->variant, kernel_input(kernel)) + 30 * (double)row_count(kernel_input(kernel));
}

static double cost_plainly(Kernel *kernel) { return plain_cost(kernel, 8); }

static double cost(Kernel *kernel) {
  const Layout layout = kernel->tiling.input;
  return 3 * patch_vectors(kernel, layout) + 12.0 * kernel->variant->lanes * (double)patch_positions(layout);
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  kernel->variant->sum_channels(kernel->packed, operands, positions_of(kernel, task), factor_of(kernel));
}

const Op channel_mean_op = {
    .name = "channel-mean",
    .check = check,
    .host_cost = host_cost,
    .suits_patches = has_many_rows,
    .seeks_patches = true,
    .reference = {cost_plainly, .run = run_plainly},
    .patches = {cost, prepare_rowwise, run, .reduces = true},
};
