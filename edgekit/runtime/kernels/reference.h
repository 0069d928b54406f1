// The specification of a convolution: plain loops over channel-last tensors.
#pragma once

#include "layer.h"

void reference_conv_row(const Conv *conv, const Filters *filters, const float *input, const float *residual,
                        float *result, int row);
