// PCONV's second pass, filter kernel reorder: puts a convolution's packed rows in the order in which they are used.
//
// Filters are cut into groups of equal work, one per thread where a layer has too few tiles to share
// out. Within a block of channels, packed rows are sorted by length, so that loops repeat the same number
// of times again and again and their ends are predicted.
#pragma once

#include "packing.h"

// False if memory runs out.
bool reorder_rows(Pool *pool, PackedLayer *packed, const Variant *variant, const Weights *weights, int threads);
