#include "claim.h"

#include <stdlib.h>

#include "planner/partitions.h"

static bool is_claimed(const Op *op) { return op && op->is_claimed; }

static void decide(Op *op, bool claim, const char *otherwise) {
  op->is_claimed = claim;
  op->reason = claim ? NULL : otherwise;
}

static void claim_feeders(const Graph *graph, const Op *op) {
  Op *pad = foldable_pad(graph, op);
  if (pad) decide(pad, true, NULL);
  claim_densify(graph, op);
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

LiteInts *claim_nodes(Graph *graph, const Options *options) {
  Op *const end = graph->ops + graph->op_count;
  // The reference kernel is never faster, and whoever asks for it wants to see it run.
  const bool takes_all = options->floats && (options->claims_all || !options->floats->lanes);
  for (Op *op = graph->ops; op < end; op++)
    if (op->kind != OP_UNSUPPORTED)
      decide(op, takes_all && does_work(op),
             options->floats ? "not next to a sparse convolution" : "this CPU has neither AVX2 nor NEON");
  if (options->floats && !takes_all && !claim_partitions(graph, options)) return NULL;
  for (Op *op = graph->ops; op < end; op++)
    if (op->is_claimed) claim_feeders(graph, op);
  LiteInts *nodes = malloc(sizeof *nodes + graph->op_count * sizeof(int));
  if (nodes && release_needed_pads(graph, nodes)) return nodes;
  free(nodes);
  return NULL;
}
