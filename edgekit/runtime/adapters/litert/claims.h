// Takes a subgraph's nodes from LiteRT. The delegate's `building` lock must be held.
#pragma once

#include "subgraph.h"

// One unbroken run of nodes with at least half of the work, so that there is one upload and one download. They are
// replaced only once they have run. If they cannot, the subgraph stays as it is, the delegate keeps the reason, and
// this still succeeds.
LiteStatus take_gpu_nodes(Subgraph *subgraph);

// Those that planner/placement.h chooses.
LiteStatus take_cpu_nodes(Subgraph *subgraph);
