// LiteRT's tensors, as the graph and the kernels see them. Everything is checked, as the file may be damaged.
#pragma once

#include "subgraph.h"

// Without its values.
Tensor describe_tensor(const LiteTensor *given, int id);

// The values of the constant behind the tensor, dense, and of the type that the graph gives it. Null if it has none, or
// none that can be read.
const void *read_constant(const Subgraph *subgraph, Pool *pool, int tensor);

// False unless the tensor is a constant of so many int32 or int64 values, each of which fits an int.
bool read_ints(const Subgraph *subgraph, int tensor, int count, int *values);

// Returns why these weights cannot be read, or null. `bias` may be LITERT_NO_TENSOR, and `as_floats` says what the
// layer's activations are.
const char *read_weights(const Subgraph *subgraph, Pool *pool, int tensor, int bias, int rank, int filter_axis,
                         bool as_floats, Weights *weights);
