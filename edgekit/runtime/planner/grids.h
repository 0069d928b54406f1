// Chooses each layer's grid of patches (kernels/layout.h). A grid that suits one size of image may leave many lanes
// idle on the next, and changing it costs two conversions, so the whole partition is weighed at once.
#pragma once

#include "fusion.h"
#include "options.h"

// The cheapest tiling on the grid that has the fewest positions in a patch.
Tiling tightest_tiling(const Problem *problem);

// Sets one of `grids` for each layer. False if memory runs out.
bool choose_grids(const Fused *layers, int count, const Options *options, int *grids);

static inline Problem problem_of(const Fused *fused, const Options *options) {
  return (Problem){variant_for(options, &fused->layer), &fused->layer, &fused->op->statistics};
}
