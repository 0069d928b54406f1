// What the ops that work along the last axis have in common. A transformer's tokens are the pixels of an image one
// row high, so in patches each lane has a token of its own, and such an op goes from plane to plane.
#pragma once

#include "window.h"

// Whether the node's input is an image with enough pixels to be worth its patches.
bool has_many_rows(const Graph *graph, const Node *node);

// The cost of plain code that takes this long for each element of the input.
double plain_cost(const Kernel *kernel, double per_element);

// A task is a share of the patch's positions.
bool prepare_rowwise(Kernel *kernel, Pool *pool);
Positions positions_of(const Kernel *kernel, int task);

static inline size_t row_count(const Tensor *tensor) { return element_count(tensor) / side_from_end(tensor, 0); }
