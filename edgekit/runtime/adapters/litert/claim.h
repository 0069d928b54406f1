// Decides which nodes the delegate takes.
#pragma once

#include "graph.h"
#include "planner/options.h"

// Marks each op as claimed or gives it a reason, and returns the claimed nodes, to be freed; or null on failure.
LiteInts *claim_nodes(Graph *graph, const Options *options);
