// The part of a subgraph that runs on the GPU, as LiteRT sees it.
#pragma once

#include "delegate.h"

// Nodes are replaced only once they have run on the GPU. If they cannot, the graph stays as it is, the delegate keeps
// the reason, and this still succeeds.
LiteStatus take_gpu_nodes(Delegate *delegate, LiteContext *context);
