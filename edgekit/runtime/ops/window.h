// What the ops that slide a window over an image have in common.
#pragma once

#include "cpu/packing.h"
#include "op.h"

const char *check_window(const Graph *graph, const Node *node, int longest_side, int longest_stride);
double host_window_cost(const Kernel *kernel);

// For layers in which each channel keeps to itself. A task is a region.
double cost_channelwise(Kernel *kernel);
bool prepare_channelwise(Kernel *kernel, Pool *pool);
Region region_of(const Kernel *kernel, int task);
void run_channelwise(const Kernel *kernel, const Operands *operands, int task, void *scratch);

// A sum of int8 products as a stored value, to the bit as LiteRT's reference kernels have it.
float requantise_plainly(double sum, const Layer *layer, const Weights *weights, int filter);

// The specification of a layer (graph/layer.h): plain loops over channel-last tensors.
void run_window_plainly(const Kernel *kernel, const Operands *operands, int task, void *scratch);

#define WINDOW_REFERENCE .run = run_window_plainly, .layer_steps = CLAMPS_AND_AN_ADDITION, .goes_by_image = true
