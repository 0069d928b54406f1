// Decides which nodes the delegate takes: the sparse 3x3 convolutions that it runs faster, and the
// neighbours that would otherwise cost a change of layout or a pass over memory.
#pragma once

#include "../kernels/variant.h"
#include "graph.h"

// Marks each op as claimed or gives it a reason, and returns the claimed nodes, to be freed; or null on failure.
// `variant` is null on a CPU that has none. `even_if_slower` takes every 3x3 convolution that is supported.
LiteInts *claim_nodes(Graph *graph, const Variant *variant, bool even_if_slower);
