// Chooses each layer's kernel, tile and work-group: as a tuning file says, or by estimated cost.
#pragma once

#include "schedule.h"

// kernels.cl has this much local memory for the sums of a fully connected layer's row.
enum { MOST_ITEMS_OF_ROW = 64 };

// Completes the step's tiling, whose kernel may become the sparse one, and its statistics. False if memory runs out.
bool choose_tiling(const Gpu *gpu, const Options *options, const Graph *graph, GpuStep *step);

// For a kernel that is not generated.
GpuTiling plain_tiling(const Gpu *gpu, GpuKernel kernel, const Layer *layer);

// A compiled kernel may allow fewer items than its device.
void limit_tiling(GpuTiling *tiling, size_t most_items);

int tile_count(const Layer *layer, GpuTiling tiling);

// As in a tuning file.
Label gpu_layer_key(const Gpu *gpu, const Options *options, const Graph *graph, const Node *node);
Label gpu_tiling_name(GpuTiling tiling);
