// Decides which nodes go to the GPU: one unbroken run of them, so that there is one upload and one download.
#pragma once

#include "graph.h"

// Claims the run with at least half of the work, and lists its nodes in `nodes`, which has room for all. Returns it as
// LiteRT would cut it, until LiteRT is next asked; or null, and then `reason` says why.
const LitePartition *claim_for_gpu(Graph *graph, LiteInts *nodes, const char **reason);
