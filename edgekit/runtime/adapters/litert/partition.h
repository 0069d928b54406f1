// Some of a subgraph's nodes, which LiteRT runs as one.
//
// It is planned when LiteRT allocates tensors, and again whenever their sizes have changed. LiteRT's other way, to undo
// every delegate at a resize and apply it again, leaves the interpreter's memory plan behind if the new size is a bad
// one, and the next allocation then crashes.
#pragma once

#include "gpu/launches.h"
#include "planner/plan.h"
#include "subgraph.h"

struct Partition {
  Subgraph *subgraph;
  Pool pool;
  LiteInts *nodes, *outputs;
  bool wants_gpu;

  enum { UNPLANNED, ON_CPU, ON_GPU } state;
  Graph graph;
  Plan plan;
  Launches launches;
};

// Null if memory runs out.
Partition *create_partition(Subgraph *subgraph, const LitePartition *nodes, bool wants_gpu);
void destroy_partition(Partition *partition);

// On failure, the delegate keeps the reason. Its `building` lock must be held.
bool plan_on_gpu(Partition *partition);
void fall_back(Delegate *delegate, const char *reason);

// If the delegate has a `gpu_partition`, that is the one for its nodes.
LiteStatus replace_nodes(Subgraph *subgraph, const LiteInts *nodes);
