// TFLite's encodings of sparse constants. Everything is checked, as the file may be damaged.
#pragma once

#include "graph/weights.h"
#include "litert.h"

// Whether only the last axis is sparse, singly or in blocks, which the kernels read as it lies.
bool is_plain_csr(const LiteTensor *stored);
// Points the weights at such a tensor's indices.
void adopt_csr(const LiteTensor *stored, Weights *weights);
// False if they are damaged or out of order.
bool has_sound_csr(const LiteTensor *stored, const Weights *weights);

// Writes a tensor of any encoding, blocks included, over the zeros in `dense`. False if it is damaged.
bool expand_sparse(const LiteTensor *stored, size_t element_bytes, char *dense);
