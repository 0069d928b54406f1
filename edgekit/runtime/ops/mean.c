// The sum of each channel over an image's pixels, times `factor`, or with that at zero, their mean.
// The output may have any rank.
#include "window.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node);
  if (!is_image(input)) return NOT_AN_IMAGE;
  return element_count(output_of(graph, node)) == (size_t)input->dims[0] * input->dims[3] ? NULL : BAD_SHAPE;
}

static bool lower(Graph *graph, Node node) {
  const Extent input = extent_of(input_of(graph, &node));
  if (node.factor == 0) node.factor = 1.0f / (float)(input.height * input.width);
  graph->nodes[graph->node_count++] = node;
  return true;
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Extent extent = extent_of(kernel_input(kernel));
  for (int channel = task; channel < extent.channels; channel += kernel->tasks) {
    double sum = 0;
    for (size_t i = channel; i < extent_size(extent); i += extent.channels)
      sum += real_at(kernel_input(kernel), operands->input.data, i);
    put_result(kernel, operands->output.data, channel, sum * kernel->node->factor);
  }
}

static double host_cost(const Kernel *kernel) {
  return (is_int8(&kernel->layer) ? 6 : 2) * vector_count(kernel->variant, kernel_input(kernel));
}

static double cost(Kernel *kernel) {
  const double per_vector = is_int8(&kernel->layer) ? 1 + QUAD * kernel->variant->product_cost : 2;
  return per_vector * patch_vectors(kernel, kernel->tiling.input) + 8.0 * kernel->layer.input.channels;
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  kernel->variant->sum_planes(kernel->packed, operands, region_of(kernel, task), kernel->node->factor);
}

const Op mean_op = {
    .name = "mean",
    .check = check,
    .lower = lower,
    .host_cost = host_cost,
    .fuses = FUSES_SMALL_OPERANDS,
    .reference = {.run = run_plainly, .goes_by_image = true},
    .patches = {cost, prepare_channelwise, run, .reduces = true},
};
