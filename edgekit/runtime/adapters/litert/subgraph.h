// One of LiteRT's subgraphs, as it was when the delegate came. LiteRT shows its nodes only then, and a partition reads
// them again whenever an input is resized.
#pragma once

#include "delegate.h"
#include "planner/arena.h"

typedef struct {
  int code;
  const LiteInts *inputs, *outputs;
  const void *options;
  int position;  // in the execution order
  bool is_claimed, is_reported;
  const Statistics *statistics;  // of its weights, once they are known
} HostNode;

struct Subgraph {
  Delegate *delegate;
  LiteContext *context;
  Pool pool;
  int holders;
  Arena arena;
  LiteInts *order;    // the nodes' numbers
  LiteInts *outputs;  // of the model
  HostNode *nodes;    // by number
  int first_dynamic;  // dynamic.h
  int tensor_count;
  int *producers;         // by tensor: a node's number, or NO_NODE
  size_t *weight_counts;  // by tensor: how many are not zero, once it has passed its checks
  int *places;            // by tensor: its number in the graph that is being read, or NO_TENSOR
};

// Null if memory runs out or LiteRT fails. It lasts until its creator and each sharer have released it.
Subgraph *open_subgraph(Delegate *delegate, LiteContext *context);
Subgraph *share_subgraph(Subgraph *subgraph);
void release_subgraph(Subgraph *subgraph);

// Null if memory runs out. `values` may be null.
LiteInts *make_list(Pool *pool, int count, const int *values);

// A DENSIFY, or a DEQUANTIZE from float16 or int8, that only unpacks a constant. edgekit reads the constant itself.
bool unpacks_constant(const Subgraph *subgraph, const HostNode *node);
// The node that unpacks a constant into this tensor, or null.
HostNode *unpacker_of(const Subgraph *subgraph, int tensor);
// The constant behind the tensor, which may be the tensor itself, or null.
const LiteTensor *stored_tensor(const Subgraph *subgraph, int tensor);

// Also claims the nodes that unpack constants for claimed ones alone, and lists them all. Null if memory runs out.
LiteInts *list_claimed(Subgraph *subgraph);
