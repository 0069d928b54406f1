#include "fusion.h"

typedef struct {
  const Graph *graph;
  const LitePartition *partition;
  const Op **hosts;
} Fuser;

static void absorb(const Fuser *fuser, const Layer *layer, const Op *op) {
  fuser->hosts[op - fuser->graph->ops] = layer->op;
}

// The next op, if it is free to fuse and nothing else needs the layer's output.
static const Op *follower(const Fuser *fuser, const Layer *layer) {
  if (lite_ints_contain(fuser->partition->outputs, layer->output)) return NULL;
  const Op *next = sole_reader(fuser->graph, layer->output);
  return next && !fuser->hosts[next - fuser->graph->ops] ? next : NULL;
}

static bool halves(const Graph *graph, const Op *pool) {
  const Extent input = tensor_extent(graph, pool->inputs[0]), output = tensor_extent(graph, pool->output);
  const Slide slide = pool->slide;
  return slide.height == 2 && slide.width == 2 && slide.stride_y == 2 && slide.stride_x == 2 &&
         output.height == input.height / 2 && output.width == input.width / 2;
}

static bool extend_conv(const Graph *graph, Layer *layer, const Op *next) {
  Conv *conv = &layer->conv;
  if (next->kind == OP_ADD && !conv->adds && !conv->pools) {
    conv->adds = true;
    conv->before_add = conv->after_add;
    conv->after_add = UNBOUNDED;
    layer->addend = next->inputs[next->inputs[0] == layer->output];
  } else if (next->kind == OP_MAX_POOL && !conv->pools && halves(graph, next)) {
    conv->pools = true;
  } else if (next->kind != OP_CLAMP) {
    return false;
  }
  // A clamp gives the same before a max-pool as after it.
  conv->after_add = chain_ranges(conv->after_add, next->range);
  return true;
}

static Layer start_layer(const Fuser *fuser, const Op *op) {
  const Graph *graph = fuser->graph;
  Layer layer = {op, op->inputs[0], op->inputs[1], op->output, .range = op->range};
  Slide slide = op->slide;
  float padding = -INFINITY;
  absorb(fuser, &layer, op);
  if (op->densify && op->densify->is_claimed) absorb(fuser, &layer, op->densify);
  const Op *pad = foldable_pad(graph, op);
  if (pad && pad->is_claimed) {
    absorb(fuser, &layer, pad);
    layer.input = pad->inputs[0];
    slide.pad_top += pad->slide.pad_top;
    slide.pad_left += pad->slide.pad_left;
    padding = pad->pad_value;
  }
  const Extent input = tensor_extent(graph, layer.input), output = tensor_extent(graph, layer.output);
  if (op->kind == OP_CONV) layer.conv = (Conv){input, output, slide, .before_add = UNBOUNDED, .after_add = op->range};
  if (op->kind == OP_MAX_POOL) layer.pool = (Pool){input, output, slide, padding, op->range};
  return layer;
}

int fuse_layers(const Graph *graph, const LitePartition *partition, Layer *layers, const Op **hosts) {
  const Fuser fuser = {graph, partition, hosts};
  int count = 0;
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++) {
    if (op->kind == OP_PAD || op->kind == OP_DENSIFY || hosts[op - graph->ops]) continue;
    if (!lite_ints_contain(partition->nodes, op->node)) continue;
    Layer layer = start_layer(&fuser, op);
    for (const Op *next;
         op->kind == OP_CONV && (next = follower(&fuser, &layer)) && extend_conv(graph, &layer, next);) {
      absorb(&fuser, &layer, next);
      layer.output = next->output;
    }
    // A layer runs where its last op stood, since only then is its addend sure to be ready.
    int position = count++;
    for (; position > 0 && producer(graph, layers[position - 1].output) > producer(graph, layer.output); position--)
      layers[position] = layers[position - 1];
    layers[position] = layer;
  }
  return count;
}
