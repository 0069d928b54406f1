// The ops that the GPU has kernels for.
#pragma once

#include "graph/graph.h"

bool runs_on_gpu(const Graph *graph, const Node *node);

// Whether its kernel can do all of its steps. A kernel reads at most one operand.
bool has_gpu_steps(const Graph *graph, const Node *node);

// Only such a tensor can lie in a frame.
static inline bool is_one_image(const Tensor *tensor) { return is_image(tensor) && tensor->dims[0] == 1; }

// Of the node as if it had no zeros.
double multiply_adds(const Graph *graph, const Node *node);
