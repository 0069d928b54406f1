// `factor` is the share of the weights that the file has a place for. A grouped convolution has less than all.
#include "window.h"

static const char *check(const Graph *graph, const Node *node) {
  const Weights *weights = &node->weights;
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const char *reason = check_window(graph, node, MAX_SIDE, MAX_STRIDE);
  if (reason) return reason;
  if (has_int8_weights(weights) != (input->type == TYPE_INT8)) return "the weights and the activations differ in type";
  const int groups = input->dims[3] / weights->channels;
  if (input->dims[3] % weights->channels || weights->filters % groups || weights->filters != output->dims[3])
    return BAD_SHAPE;
  return all_weights(weights) * groups > MAX_ELEMENTS ? "it has too many groups for its size" : NULL;
}

// A grouped convolution is a plain one with zeros between the groups, which the kernels skip.
static bool ungroup(Pool *pool, Weights *weights, int groups) {
  Weights shape = *weights;
  shape.channels *= groups;
  CsrWriter writer;
  if (!open_csr(&writer, pool, shape, weights->count)) return false;
  for (int row = 0; row < weights->filters * weights->taps; row++) {
    const int first_channel = row / weights->taps / (weights->filters / groups) * weights->channels;
    for (int i = row_start(weights, row); i < row_start(weights, row + 1); i++)
      copy_to_csr(&writer, weights, i, first_channel + channel_at(weights, row, i));
    end_csr_row(&writer);
  }
  *weights = writer.weights;
  return true;
}

static bool lower(Graph *graph, Node node) {
  const int groups = input_of(graph, &node)->dims[3] / node.weights.channels;
  node.factor /= (float)groups;
  if (groups > 1 && !ungroup(&graph->pool, &node.weights, groups)) return false;
  Statistics *statistics = POOL_ARRAY(&graph->pool, Statistics, 1);
  if (!statistics || !gather_statistics(&node.weights, node.slide, statistics)) return false;
  node.statistics = statistics;
  graph->nodes[graph->node_count++] = node;
  return true;
}

static double host_cost(const Kernel *kernel) { return kernel->node->factor * host_window_cost(kernel); }

static double cost(Kernel *kernel) {
  const Problem problem = problem_of(kernel);
  kernel->tiling = cheapest_tiling(&problem, kernel->tiling.output);
  kernel->uses_zeros = kernel->tiling.tile->filters == 1;
  return kernel->tiling.cost;
}

static bool name_kernel(Kernel *kernel, Pool *) {
  const KernelNames *names = &kernel->variant->kernels;
  const Slide slide = kernel->layer.slide;
  const bool has_patterns = is_pattern_sized(slide) && kernel->node->statistics->four_tap_share > 0.5;
  if (tap_count(slide) == 1) kernel->name = names->pointwise;
  else if (kernel->tiling.tile && kernel->tiling.tile->filters > 1) kernel->name = names->dense;
  else kernel->name = has_patterns ? names->pattern : names->unstructured;
  return true;
}

static bool prepare(Kernel *kernel, Pool *pool) {
  const Problem problem = problem_of(kernel);
  const PackedLayer *packed = kernel->packed =
      pack_layer(pool, &problem, &kernel->tiling, kernel->node, kernel->threads, 0);
  if (!packed) return false;
  kernel->tasks = kernel->tiling.tiles_down * kernel->tiling.tiles_across * packed->groups;
  kernel->scratch_bytes = scratch_vectors(packed) * kernel->variant->vector_bytes;
  return name_kernel(kernel, pool);
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  kernel->variant->convolve(kernel->packed, operands, task, scratch);
}

static void run_rows(const Kernel *kernel, const Operands *operands, int first, int end, void *scratch) {
  kernel->variant->convolve_rows(kernel->packed, operands, first, end, scratch);
}

const Op convolution_op = {
    .check = check,
    .lower = lower,
    .host_cost = host_cost,
    .has_int8 = true,
    .fuses = FUSES_ANY_OPERAND,
    .reference = {.prepare = name_kernel, WINDOW_REFERENCE},
    .patches = {cost, prepare, run, run_rows, CLAMPS_AND_AN_ADDITION},
};
