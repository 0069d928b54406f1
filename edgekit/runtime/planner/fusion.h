// Merges nodes, so that each that is left reads and writes memory once.
#pragma once

#include "graph/graph.h"
#include "options.h"

// All that the CPU gains by, the rewrites included. Unless it `will_run`, the result is good only for
// estimates. False if memory runs out.
bool fuse_for_cpu(Graph *graph, const Options *options, bool will_run);

typedef bool (*CanRun)(const Graph *, const Node *);

// A node takes on further steps only if the GPU `can_run` the result. False if memory runs out.
bool fuse_for_gpu(Graph *graph, CanRun can_run);
