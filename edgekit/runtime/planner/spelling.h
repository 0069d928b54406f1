// Finds the activations that a file spells in several ops, and makes each one node.
//
// Converters spell one function in many ways, so spellings are not listed. Instead, a few element-wise nodes with one
// input and one output are evaluated at some hundred points, and compared with each activation's reference.
// In int8 such nodes become a table, whatever they spell.
#pragma once

#include "cpu/variant.h"

// Without a variant, the tables stay empty. False if memory runs out.
bool name_activations(Graph *graph, const Variant *int8);
