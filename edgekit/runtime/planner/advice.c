#include "advice.h"

#include "kernels.h"

enum { USUAL_PATTERNS = 8 };

static Tensor image(const EdgekitLayer *layer, int stride, int channels) {
  return (Tensor){NO_TENSOR,
                  layer->is_int8 ? TYPE_INT8 : TYPE_FLOAT32,
                  IMAGE_RANK,
                  {1, layer->height * stride, layer->width * stride, channels},
                  {.scale = layer->is_int8 ? 1 : 0}};
}

// The chance that at least one of so many is kept.
static double any_of(int count, double kept) {
  double none = 1;
  while (count--) none *= 1 - kept;
  return 1 - none;
}

// Of zeros that lie at random.
static Statistics likely_statistics(const EdgekitLayer *layer, const Node *node) {
  const Weights *weights = &node->weights;
  const double units = (double)weights->filters * weights->taps * unit_count(weights->channels, layer->is_int8);
  const double kept = (double)weights->count / all_weights(weights);
  const double unit_share = any_of(layer->is_int8 && layer->block % QUAD ? QUAD : 1, kept);
  Statistics statistics = {.entries_beside_classes = units * unit_share,
                           .sparse_entries = units * unit_share,
                           .dense_entries = units * any_of(DENSE_FILTERS, unit_share) / DENSE_FILTERS};
  if (!layer->has_patterns) return statistics;
  const double kernels = (double)weights->count / CLASS_TAPS;
  if (layer->is_int8 && is_pattern_sized(node->slide) && has_planes_to_gain(kernels / USUAL_PATTERNS, weights)) {
    statistics.planes.count = USUAL_PATTERNS;
    statistics.sparse_entries = kernels;
  } else if (!layer->is_int8 && suits_classes(node->slide)) {
    statistics.classed_kernels = kernels;
    statistics.entries_beside_classes = 0;
  }
  return statistics;
}

void edgekit_layer_costs(const EdgekitLayer *layer, EdgekitCosts *costs) {
  const bool is_depthwise = layer->groups > 1 && layer->groups == layer->channels && layer->groups == layer->filters;
  const int taps = layer->kernel_height * layer->kernel_width, dilation = layer->dilation;
  Tensor tensors[] = {image(layer, layer->stride, layer->channels), image(layer, 1, layer->filters)};
  const Graph graph = {.tensors = tensors, .tensor_count = 2};
  Node node = {
      .kind = is_depthwise ? OP_depthwise : OP_convolution,
      .inputs = (int[]){0},
      .input_count = 1,
      .output = 1,
      .slide = {layer->kernel_height, layer->kernel_width, layer->stride, layer->stride, dilation, dilation,
                layer->kernel_height / 2 * dilation, layer->kernel_width / 2 * dilation},
      .weights = {is_depthwise ? 1 : layer->filters, taps, layer->channels,
                  layer->is_int8 ? STORED_INT8 : STORED_FLOAT32},
      .factor = is_depthwise ? 1 : 1.0f / (float)layer->groups,
  };
  node.weights.count = (size_t)(layer->kept * node.factor * all_weights(&node.weights));
  const Statistics statistics = likely_statistics(layer, &node);
  node.statistics = &statistics;
  if (taps == 1 && layer->groups == 1 && layer->stride == 1 && layer->width * layer->height == 1)
    node.kind = OP_fully_connected;

  const Op *op = op_of(&node);
  const Options options = {.floats = widest_variant(FP32), .fp32 = widest_variant(FP32), .int8 = widest_variant(INT8)};
  Kernel kernel = {&graph, &node, .variant = widest_variant(layer->is_int8 ? INT8 : FP32)};
  kernel.layer = layer_of(&graph, &node, false);
  costs->xnnpack = op->host_cost(&kernel);
  if (op->check(&graph, &node)) costs->edgekit = INFINITY;
  else costs->edgekit = op->patches.run ? least_cost(&graph, &node, &options) : op->channel_last.cost(&kernel);
}
