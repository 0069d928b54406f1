// Chooses each node's method and layout.
//
// A grid of patches (cpu/layout.h) that suits one size of image may leave many lanes idle on the next, and changing it
// costs two conversions. So the whole graph is weighed at once. Each node hangs under the producer of its first input
// in patches, and on that tree the cheapest choice is found from the leaves up. Its other inputs count on the way down.
#pragma once

#include "ops/op.h"
#include "options.h"

// One for each node, with the estimate in its tiling's `cost`, which includes its steps. That of a node that the host
// keeps has no method. Null if memory runs out; the caller frees them.
Kernel *choose_kernels(const Graph *graph, const Options *options);

// Of converting the node's inputs from the layouts that their producers chose.
double conversions_cost(const Kernel *kernels, const Kernel *kernel);

// Of a node that goes by patches, in whichever layout suits it best.
double least_cost(const Graph *graph, const Node *node, const Options *options);

// The layout in which the kernel wants one of the tensors that it reads (graph.h).
Layout layout_read(const Kernel *kernel, int read);
