// Everything that one partition needs to run on the GPU.
#pragma once

#include "launches.h"

// Fuses the graph, all of whose nodes must run on the GPU, and fills in `placed` for each source that has a node left.
// On failure, the device's `failure` says why. Release the launches either way.
bool build_gpu_plan(Launches *launches, Graph *graph, const Options *options, bool with_clock, Placed *placed);
