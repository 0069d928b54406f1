// Layers that run in LiteRT's own layout, where they cannot be fused into a convolution. Each does one output row.
#pragma once

#include "layer.h"

void max_pool_row(const Pool *pool, const float *input, float *output, int row);

// `addend` may be null.
void add_and_clamp_row(Extent extent, Range range, const float *input, const float *addend, float *output, int row);
