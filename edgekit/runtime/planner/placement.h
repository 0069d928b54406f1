// Decides which of the host's nodes edgekit takes: the partitions in which it is faster, changes of layout included.
//
// A sparse layer alone may gain less than its two changes of layout cost, and a dense layer between two sparse ones
// may be worth taking although it loses. So the nodes are walked in order, keeping the cheapest way to arrive at each
// on either side, where changing sides costs a conversion of every tensor that is alive just then.
#pragma once

#include "graph/graph.h"
#include "options.h"

// Gives each source that it does not take a reason. The graph is fused on the way. False if memory runs out.
bool place_nodes(Graph *graph, const Options *options);
