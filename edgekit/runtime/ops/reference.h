// The specification of a layer: plain loops over channel-last tensors.
#pragma once

#include "graph/weights.h"

void reference_row(const Layer *layer, const Weights *weights, const void *input, const void *residual, void *result,
                   int row);
