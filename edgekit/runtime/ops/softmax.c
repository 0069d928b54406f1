// Along the last axis, of the input times `factor`.
#include "rowwise.h"

static const char *check(const Graph *graph, const Node *node) {
  if (!(node->factor > 0 && node->factor < INFINITY)) return "its beta is not a positive number";
  return same_shape(input_of(graph, node), output_of(graph, node)) ? NULL : BAD_SHAPE;
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Tensor *input = kernel_input(kernel);
  const char *data = operands->input.data;
  const size_t length = (size_t)side_from_end(input, 0);
  const double factor = kernel->node->factor;
  for (size_t first = task * length; first < element_count(input); first += kernel->tasks * length) {
    double largest = -INFINITY, sum = 0;
    for (size_t i = first; i < first + length; i++) largest = max_double(largest, real_at(input, data, i));
    for (size_t i = first; i < first + length; i++) sum += exp((real_at(input, data, i) - largest) * factor);
    for (size_t i = first; i < first + length; i++)
      put_result(kernel, operands->output.data, i, exp((real_at(input, data, i) - largest) * factor) / sum);
  }
}

// XNNPACK has none for int8, where LiteRT's own goes element by element.
static double host_cost(const Kernel *kernel) {
  const double per_element = is_int8(&kernel->layer) ? 8 : 14.0 / kernel->variant->lanes;
  return plain_cost(kernel, per_element) + 60 * (double)row_count(kernel_input(kernel));
}

static double cost_plainly(Kernel *kernel) { return plain_cost(kernel, 100); }

static double cost(Kernel *kernel) {
  return 18.0 * (double)patch_positions(kernel->tiling.input) * kernel->layer.input.channels;
}

static bool prepare(Kernel *kernel, Pool *pool) {
  kernel->scratch_bytes =
      (size_t)round_up(kernel->layer.input.channels, QUAD) * SOFTMAX_POSITIONS * kernel->variant->lanes * sizeof(float);
  return prepare_rowwise(kernel, pool);
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  kernel->variant->softmax(kernel->packed, operands, positions_of(kernel, task), kernel->node->factor, scratch);
}

const Op softmax_op = {
    .name = "softmax",
    .check = check,
    .host_cost = host_cost,
    .suits_patches = has_many_rows,
    .seeks_patches = true,
    .reference = {cost_plainly, .run = run_plainly},
    .patches = {cost, prepare, run},
};
