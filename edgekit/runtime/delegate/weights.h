// PCONV's first pass, layer information extraction: reads shapes and connections off a weight tensor.
// Weights are filters by rows by columns by channels, stored densely or with the channels in CSR form.
#pragma once

#include "../kernels/layer.h"
#include "../litert.h"

// Why these weights cannot be read, or null if they can. Checks every index, as the file may be damaged.
const char *weights_problem(const LiteTensor *weights);

size_t count_weights(const LiteTensor *weights);

// `bias` may be null. False if memory runs out. Free the filters either way.
bool read_filters(const LiteTensor *weights, const float *bias, Filters *filters);
void free_filters(Filters *filters);
