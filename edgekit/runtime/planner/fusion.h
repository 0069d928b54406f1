// Merges nodes, so that each that is left reads and writes memory once.
#pragma once

#include "graph/graph.h"
#include "options.h"

// All that the CPU gains by, the rewrites included. Unless it `will_run`, the result is good only for
// estimates. False if memory runs out.
bool fuse_for_cpu(Graph *graph, const Options *options, bool will_run);

// No more than a layer has (graph/layer.h), which is what the GPU's kernels do.
void fuse_layers(Graph *graph);
