#include "fusion.h"

#include "cpu/cost.h"
#include "grids.h"

typedef struct {
  const Graph *graph;
  const LitePartition *partition;
  const Options *options;
  const Op **hosts;
} Fuser;

static void absorb(const Fuser *fuser, const Fused *fused, const Op *op) {
  fuser->hosts[op - fuser->graph->ops] = fused->op;
}

// The next op, if it is free to fuse and nothing else needs the layer's output.
static const Op *follower(const Fuser *fuser, const Fused *fused) {
  if (lite_ints_contain(fuser->partition->outputs, fused->output)) return NULL;
  const Op *next = sole_reader(fuser->graph, fused->output);
  return next && !fuser->hosts[next - fuser->graph->ops] ? next : NULL;
}

static bool halves(const Layer *pool) {
  const Slide slide = pool->slide;
  return slide.height == 2 && slide.width == 2 && slide.stride_y == 2 && slide.stride_x == 2 &&
         pool->output.height == pool->input.height / 2 && pool->output.width == pool->input.width / 2;
}

bool can_fuse(const Op *op, const Layer *layer, const Op *next) {
  if (op->kind == OP_MATRIX || op->kind == OP_MEAN || op->kind == OP_RESHAPE) return false;
  if (next->kind == OP_ADD) return !layer->adds && !layer->pools;
  // int8 pools its raw sums, which an addition would have to come before.
  if (next->kind == OP_MAX_POOL)
    return op->kind == OP_CONV && !layer->pools && halves(&next->layer) && !(layer->adds && is_int8(layer));
  return next->kind == OP_CLAMP;
}

static void extend(Fused *fused, const Op *next) {
  Layer *layer = &fused->layer;
  if (next->kind == OP_ADD) {
    const bool is_first = next->inputs[0] == fused->output;
    fused->residual = next->inputs[is_first];
    layer->adds = true;
    layer->before_add = layer->after_add;
    layer->after_add = next->layer.after_add;
    layer->quantisation.residual = is_first ? next->layer.quantisation.residual : next->layer.quantisation.input;
    layer->quantisation.result = next->layer.quantisation.result;
  } else {
    layer->pools |= next->kind == OP_MAX_POOL;
    // A clamp gives the same before a max-pool as after it.
    layer->after_add = chain_ranges(layer->after_add, next->layer.after_add);
  }
  fused->output = next->output;
}

// A fused pool needs patches with even sides, which on a small image can mean several times the positions.
static bool is_worth_fusing(const Fuser *fuser, const Fused *fused, const Op *next) {
  if (fuser->graph->is_for_gpu) return true;
  Fused pooled = *fused;
  pooled.layer.pools = true;
  const Problem without = problem_of(fused, fuser->options), with = problem_of(&pooled, fuser->options);
  if (next->kind != OP_MAX_POOL || !with.variant->lanes) return true;
  const Problem pool = {with.variant, &next->layer, &next->statistics};
  const double regridding = 2 * conversion_cost(with.variant, fused->layer.output);
  return tightest_tiling(&with).cost < tightest_tiling(&without).cost + regridding + tightest_tiling(&pool).cost;
}

static Fused start_layer(const Fuser *fuser, const Op *op) {
  const Op *pad = foldable_pad(fuser->graph, op);
  if (pad && !pad->is_claimed) pad = NULL;
  const Fused fused = {op, (pad ?: op)->inputs[0], op->inputs[1], op->output, padded_layer(op, pad)};
  absorb(fuser, &fused, op);
  if (pad) absorb(fuser, &fused, pad);
  if (op->densify && op->densify->is_claimed) absorb(fuser, &fused, op->densify);
  return fused;
}

int fuse_layers(const Graph *graph, const LitePartition *partition, const Options *options, Fused *layers,
                const Op **hosts) {
  const Fuser fuser = {graph, partition, options, hosts};
  int count = 0;
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++) {
    if (op->kind == OP_PAD || op->kind == OP_DENSIFY || hosts[op - graph->ops]) continue;
    if (!lite_ints_contain(partition->nodes, op->node)) continue;
    Fused fused = start_layer(&fuser, op);
    for (const Op *next; (next = follower(&fuser, &fused)) && can_fuse(op, &fused.layer, next);) {
      if (!is_worth_fusing(&fuser, &fused, next)) break;
      absorb(&fuser, &fused, next);
      extend(&fused, next);
    }
    // A layer runs where its last op stood, since only then is its residual sure to be ready.
    int position = count++;
    for (; position > 0 && producer(graph, layers[position - 1].output) > producer(graph, fused.output); position--)
      layers[position] = layers[position - 1];
    layers[position] = fused;
  }
  return count;
}
