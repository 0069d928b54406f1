// The ops that the GPU has kernels for.
#pragma once

#include "graph/graph.h"

bool runs_on_gpu(const Graph *graph, const Node *node);

// Of the node as if it had no zeros.
double multiply_adds(const Graph *graph, const Node *node);
