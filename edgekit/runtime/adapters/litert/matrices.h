// Fully connected layers and embedding lookups. They need no layout of their own, so each is a partition by itself.
#pragma once

#include "delegate.h"

// Marks each such op, and its DENSIFY, as claimed or gives it a reason.
void claim_matrices(Graph *graph, const Options *options);

// Replaces the nodes that were claimed.
LiteStatus take_matrices(Delegate *delegate, const Graph *graph);
