// Estimates of time, counted in vector multiply-adds at the core's peak. They choose among tilings, and between
// edgekit and XNNPACK. A tuning file overrides both choices.
#pragma once

#include "tiling.h"

double convolution_cost(const Problem *problem, const Tiling *tiling);
double channelwise_cost(const Problem *problem, Layout output);

// Between channel-last and patches, one way.
double conversion_cost(const Variant *variant, Extent extent);

// XNNPACK's, on the hopeful side, so that a close call leaves the layer there.
double dense_cost(const Variant *variant, const Layer *layer);
