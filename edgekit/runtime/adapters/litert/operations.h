// Reads one of LiteRT's nodes.
#pragma once

#include "graph.h"

// Sets the op's kind and layer, or else its reason. A node that a delegate already has gets neither.
void read_op(const Graph *graph, const LiteNode *node, int builtin_code, Op *op);
