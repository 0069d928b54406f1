// Finds the activations that a file spells in several ops, and makes each one node.
//
// Converters spell one function in many ways, so spellings are not listed. Instead, a few element-wise nodes with one
// input and one output are evaluated at some hundred points, and compared with each activation's reference.
#pragma once

#include "graph/graph.h"

void name_activations(Graph *graph);
