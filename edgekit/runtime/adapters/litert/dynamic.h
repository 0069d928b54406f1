// LiteRT works out sizes only as far as the first tensor whose size is known only when the model runs, and a partition
// needs all of its own before that. LiteRT marks such tensors after the delegate has chosen, so they are foreseen here.
#pragma once

#include "subgraph.h"

// The position of the first node that may have such an output, or the number of nodes.
int first_dynamic_position(const Subgraph *subgraph);
