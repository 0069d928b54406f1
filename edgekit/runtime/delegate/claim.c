#include "claim.h"

#include <stdlib.h>

#include "../kernels/tiling.h"

static const char NOT_ADJACENT[] = "not next to a sparse convolution";

static bool is_claimed(const Op *op) { return op && op->is_claimed; }

static bool is_claimed_conv(const Op *op) { return is_claimed(op) && op->kind == OP_CONV; }

static int source_tensor(const Graph *graph, const Op *op) {
  const Op *pad = foldable_pad(graph, op);
  return (pad ? pad : op)->inputs[0];
}

static bool feeds_claimed_conv(const Graph *graph, int tensor) {
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++)
    if (is_claimed_conv(op) && source_tensor(graph, op) == tensor) return true;
  return false;
}

static void decide(Op *op, bool claim, const char *otherwise) {
  op->is_claimed = claim;
  op->reason = claim ? NULL : otherwise;
}

static void claim_pattern_conv(const Graph *graph, Op *op, const Variant *variant, bool even_if_slower) {
  const Conv conv = {tensor_extent(graph, op->inputs[0]), tensor_extent(graph, op->output), .slide = op->slide};
  // The reference kernel is never faster, and whoever asks for it wants to see it run.
  if (even_if_slower || !variant->lanes) decide(op, true, NULL);
  else decide(op, beats_dense(variant, &conv, op->weight_count), "too few zeros to beat the dense kernel");
}

static void claim_neighbour(const Graph *graph, Op *op) {
  if (op->kind == OP_ADD) {
    decide(op, is_claimed_conv(producer(graph, op->inputs[0])) || is_claimed_conv(producer(graph, op->inputs[1])),
           NOT_ADJACENT);
  } else if (op->kind == OP_CLAMP) {
    decide(op, is_claimed(producer(graph, op->inputs[0])), NOT_ADJACENT);
  } else if (op->kind == OP_MAX_POOL) {
    // A separate PAD copies the whole tensor, which a pool of ours does not.
    const bool saves_pad = foldable_pad(graph, op) && feeds_claimed_conv(graph, op->output);
    decide(op, saves_pad || is_claimed(producer(graph, source_tensor(graph, op))), NOT_ADJACENT);
  }
}

// Left to XNNPACK, the 1x1 shortcut of a residual block would cut the block in two and keep its add from fusing.
static void claim_shortcut(const Graph *graph, Op *op) {
  const Op *reader = sole_reader(graph, op->output);
  decide(op, is_claimed(reader) && reader->kind == OP_ADD && feeds_claimed_conv(graph, op->inputs[0]),
         "not a 3x3 convolution");
}

static void claim_feeders(const Graph *graph, const Op *op) {
  Op *pad = foldable_pad(graph, op);
  if (pad) decide(pad, true, NULL);
  if (!op->densify) return;
  int claimed_reads = 0;
  for (const Op *other = graph->ops; other < graph->ops + graph->op_count; other++)
    claimed_reads += other->is_claimed && other->densify == op->densify;
  decide(op->densify, claimed_reads == graph->uses[op->densify->output].reads,
         "another layer needs these weights dense");
}

static void list_claimed(const Graph *graph, LiteInts *nodes) {
  nodes->size = 0;
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++)
    if (op->is_claimed) nodes->data[nodes->size++] = op->node;
}

// A folded PAD's output never exists. Only LiteRT's partitioning tells whether something outside needs it.
static bool release_needed_pads(Graph *graph, LiteInts *nodes) {
  for (bool changed = true; changed;) {
    LitePartition *partitions;
    int count;
    list_claimed(graph, nodes);
    if (graph->context->preview_partitions(graph->context, nodes, &partitions, &count) != LITERT_OK) return false;
    changed = false;
    for (int i = 0; i < count; i++)
      for (int j = 0; j < partitions[i].outputs->size; j++) {
        Op *op = producer(graph, partitions[i].outputs->data[j]);
        if (!is_claimed(op) || op->kind != OP_PAD) continue;
        decide(op, false, "the padded tensor is needed elsewhere");
        changed = true;
      }
  }
  return true;
}

LiteInts *claim_nodes(Graph *graph, const Variant *variant, bool even_if_slower) {
  Op *const end = graph->ops + graph->op_count;
  for (Op *op = graph->ops; op < end; op++)
    if (op->kind != OP_UNSUPPORTED) op->reason = variant ? NOT_ADJACENT : "this CPU has neither AVX2 nor NEON";
  if (variant) {
    for (Op *op = graph->ops; op < end; op++)
      if (op->kind == OP_CONV && op->slide.height == 3) claim_pattern_conv(graph, op, variant, even_if_slower);
    for (Op *op = graph->ops; op < end; op++) claim_neighbour(graph, op);
    for (Op *op = graph->ops; op < end; op++)
      if (op->kind == OP_CONV && op->slide.height == 1) claim_shortcut(graph, op);
    for (Op *op = graph->ops; op < end; op++)
      if (op->is_claimed) claim_feeders(graph, op);
  }
  LiteInts *nodes = malloc(sizeof *nodes + graph->op_count * sizeof(int));
  if (nodes && release_needed_pads(graph, nodes)) return nodes;
  free(nodes);
  return NULL;
}
