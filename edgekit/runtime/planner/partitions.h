// Finds the partitions of the graph in which the delegate is faster, changes of layout included.
//
// A sparse layer alone may gain less than its two changes of layout cost, and a dense layer between two sparse ones
// may be worth taking although it loses. So the ops are walked in order, keeping the cheapest way to arrive at each
// on either side, where changing sides costs a conversion of every tensor that is alive just then.
#pragma once

#include "adapters/litert/graph.h"
#include "options.h"

// Decides on each op that starts or joins a layer. False if memory runs out.
bool claim_partitions(Graph *graph, const Options *options);

static inline bool does_work(const Op *op) {
  return op->kind != OP_UNSUPPORTED && op->kind != OP_PAD && op->kind != OP_DENSIFY && !is_matrix_op(op);
}
