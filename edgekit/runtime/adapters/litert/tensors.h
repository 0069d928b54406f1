// LiteRT's tensors, as the kernels see them. Everything is checked, as the file may be damaged.
#pragma once

#include "graph/weights.h"
#include "litert.h"

enum { IMAGE_RANK = 4, MATRIX_RANK = 2 };

// Four dimensions within the size limits, of float32 or of int8 with one scale.
bool is_image(const LiteTensor *tensor);

bool is_constant(const LiteTensor *tensor, int type, size_t count);

Extent extent_of(const LiteTensor *image);
Quantisation quantisation_of(const LiteTensor *image);

// Returns why these weights cannot be read, or null. `stored` is `weights` itself, or the sparse tensor that it is
// unpacked from. `bias` may be null.
const char *read_weights(const LiteTensor *weights, const LiteTensor *stored, const LiteTensor *bias, int rank,
                         int filter_axis, Weights *view);
