// The kernels that take a tensor between the channel-last layout and patches. They belong to no node.
#pragma once

#include "ops/op.h"

Kernel conversion_kernel(const Variant *variant, const Tensor *tensor, Layout from, Layout to);

// Between uint8 and int8, either way, on a whole channel-last tensor.
Kernel flipping_kernel(const Tensor *tensor);
