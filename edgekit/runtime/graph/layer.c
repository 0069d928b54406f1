#include "layer.h"

static Extent extent_or_length(const Tensor *tensor) {
  return is_image(tensor) ? extent_of(tensor) : (Extent){1, 1, side_from_end(tensor, 0)};
}

static const Step *next_step(const Node *node, const Layer *layer, FunctionId function) {
  const Step *step = &node->steps[layer->step_count];
  return layer->step_count < node->step_count && step->function == function ? step : NULL;
}

static Range take_clamp(const Node *node, Layer *layer, Range otherwise) {
  const Step *step = next_step(node, layer, FUNCTION_clamp);
  layer->step_count += step != NULL;
  return step ? (Range){step->a, step->b} : otherwise;
}

Layer layer_of(const Graph *graph, const Node *node, bool may_add) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const Range everything = input->type == TYPE_INT8 ? (Range){INT8_MIN, INT8_MAX} : UNBOUNDED;
  Layer layer = {
      .operation = node->kind == OP_elementwise ? OP_max_pool : node->kind,
      .input = extent_or_length(input),
      .output = node->pools ? node->unpooled : extent_or_length(output),
      .slide = node->slide,
      .padding = node->padding,
      .before_add = everything,
      .pools = node->pools,
      .quantisation = {input->quantisation, output->quantisation},
  };
  layer.after_add = take_clamp(node, &layer, everything);
  if (layer.step_count < node->step_count) layer.quantisation.result = node->steps[layer.step_count].of_x;
  const Step *add = next_step(node, &layer, FUNCTION_add);
  if (!may_add || holds_int8(output) || !add || add->broadcast != PER_ELEMENT) return layer;
  layer.adds = true;
  layer.residual_step = layer.step_count++;
  layer.before_add = layer.after_add;
  layer.after_add = take_clamp(node, &layer, everything);
  return layer;
}
