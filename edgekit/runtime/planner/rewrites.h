// Changes to a graph that keep its results and save work. Each takes an indexed graph and leaves one.
#pragma once

#include "graph/graph.h"

// Makes the padding of an image part of the windows that read it.
void fold_pads(Graph *graph);

// Gives some nodes, and some chains of them, a cheaper op or order. False if memory runs out.
// Only the CPU can resize a channel-first image, or gather the channels of a batch.
bool simplify(Graph *graph, bool is_for_cpu);
