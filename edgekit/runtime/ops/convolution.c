// `factor` is the share of the weights that the file has a place for. A grouped convolution has less than all.
#include "window.h"

// A vision transformer's first layer has a large kernel whose windows lie side by side.
static bool embeds_patches(const Graph *graph, const Node *node) {
  const Slide slide = node->slide;
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  return max_int(slide.height, slide.width) > MAX_SIDE && slide.height == slide.stride_y &&
         slide.width == slide.stride_x && !is_dilated(slide) && !node->has_own_padding &&
         node->weights.channels == input->dims[3] &&
         (int64_t)node->weights.taps * node->weights.channels <= LONGEST_SIDE &&
         (graph->has_open_sizes ||
          (output->dims[1] == input->dims[1] / slide.height && output->dims[2] == input->dims[2] / slide.width));
}

static const char *check(const Graph *graph, const Node *node) {
  const Weights *weights = &node->weights;
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const bool embeds = embeds_patches(graph, node);
  const char *reason = check_window(graph, node, embeds ? LONGEST_SIDE : MAX_SIDE, embeds ? LONGEST_SIDE : MAX_STRIDE);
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

// Each filter's taps become channels of one tap.
static bool flatten(Pool *pool, Weights *weights) {
  Weights shape = *weights;
  shape.channels *= shape.taps, shape.taps = 1;
  CsrWriter writer = {shape};
  if (weights->row_starts && !open_csr(&writer, pool, shape, weights->count)) return false;
  for (int row = 0; weights->row_starts && row < weights->filters * weights->taps; row++) {
    for (int i = row_start(weights, row); i < row_start(weights, row + 1); i++)
      copy_to_csr(&writer, weights, i, row % weights->taps * weights->channels + channel_at(weights, row, i));
    if ((row + 1) % weights->taps == 0) end_csr_row(&writer);
  }
  *weights = writer.weights;
  return true;
}

// Leaves a 1x1 convolution after a space-to-depth.
static bool gather_windows(Graph *graph, Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  Node gathering = {OP_space_to_depth, node->source, node->inputs, 1, .slide = node->slide};
  if (!flatten(&graph->pool, &node->weights) || !(node->inputs = POOL_ARRAY(&graph->pool, int, 1))) return false;
  node->inputs[0] = gathering.output =
      add_tensor(graph, (Tensor){NO_TENSOR,
                                 input->type,
                                 IMAGE_RANK,
                                 {output->dims[0], output->dims[1], output->dims[2], node->weights.channels},
                                 input->quantisation});
  node->slide = ONE_PIXEL;
  graph->nodes[graph->node_count++] = gathering;
  return true;
}

static bool lower(Graph *graph, Node node) {
  if (embeds_patches(graph, &node) && !gather_windows(graph, &node)) return false;
  const int groups = input_of(graph, &node)->dims[3] / node.weights.channels;
  node.factor /= (float)groups;
  if (groups > 1 && !ungroup(&graph->pool, &node.weights, groups)) return false;
  if (!node.statistics && !(node.statistics = gather_statistics(&graph->pool, &node.weights, node.slide))) return false;
  graph->nodes[graph->node_count++] = node;
  return true;
}

static double host_cost(const Kernel *kernel) {
  return kernel->node->factor * host_window_cost(kernel) / int8_advantage(kernel->variant, &kernel->node->weights);
}

static double cost(Kernel *kernel) {
  const Problem problem = problem_of(kernel);
  kernel->tiling = cheapest_tiling(&problem, kernel->tiling.output);
  // Four filters that go together skip the zeros that they share.
  const double all_entries = all_weights(&kernel->node->weights) / DENSE_FILTERS / (is_int8(&kernel->layer) ? QUAD : 1);
  kernel->uses_zeros = kernel->tiling.tile->filters == 1 || problem.statistics->dense_entries < all_entries / 2;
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
    .fuses = FUSES_ANY_OPERAND,
    .reference = {.prepare = name_kernel, WINDOW_REFERENCE},
    .patches = {cost, prepare, run, run_rows, CLAMPS_AND_AN_ADDITION},
};
