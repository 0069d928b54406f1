#include "window.h"

static const char *check(const Graph *graph, const Node *node) {
  const Weights *weights = &node->weights;
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const char *reason = check_window(graph, node, MAX_SIDE, MAX_STRIDE);
  if (reason) return reason;
  if (has_int8_weights(weights) != (input->type == TYPE_INT8)) return "the weights and the activations differ in type";
  if (weights->filters != 1 || weights->channels != output->dims[3] || weights->channels % input->dims[3])
    return BAD_SHAPE;
  const bool multiplies = weights->channels > input->dims[3];
  return multiplies && all_weights(weights) * input->dims[3] > MAX_ELEMENTS ? "it has too many channels" : NULL;
}

// With several filters for each channel, it is a grouped convolution.
static bool lower(Graph *graph, Node node) {
  const Weights given = node.weights;
  if (given.channels == input_of(graph, &node)->dims[3]) {
    graph->nodes[graph->node_count++] = node;
    return true;
  }
  Weights shape = given;
  shape.filters = given.channels;
  shape.channels = 1;
  CsrWriter writer;
  if (!open_csr(&writer, &graph->pool, shape, given.count)) return false;
  for (int row = 0; row < shape.filters * shape.taps; row++) {
    copy_to_csr(&writer, &given, (size_t)(row % shape.taps) * shape.filters + row / shape.taps, 0);
    end_csr_row(&writer);
  }
  node.kind = OP_convolution;
  node.weights = writer.weights;
  return convolution_op.lower(graph, node);
}

static bool name_kernel(Kernel *kernel, Pool *) { return (kernel->name = kernel->variant->kernels.depthwise); }
static bool prepare(Kernel *kernel, Pool *pool) {
  return name_kernel(kernel, pool) && prepare_channelwise(kernel, pool);
}

static void run_rows(const Kernel *kernel, const Operands *operands, int first, int end, void *) {
  kernel->variant->run_channelwise(kernel->packed, operands, (Region){0, kernel->layer.output.channels, first, end});
}

const Op depthwise_op = {
    .check = check,
    .lower = lower,
    .host_cost = host_window_cost,
    .fuses = FUSES_ANY_OPERAND,
    .reference = {.prepare = name_kernel, WINDOW_REFERENCE},
    .patches = {cost_channelwise, prepare, run_channelwise, run_rows, A_CLAMP},
};
