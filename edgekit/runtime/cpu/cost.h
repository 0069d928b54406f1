// Estimates of time, counted in vector multiply-adds at the core's peak, of which a cycle has about two. They choose
// among layouts and tilings, and between edgekit and XNNPACK. A tuning file overrides the last two.
#pragma once

#include "tiling.h"

double convolution_cost(const Problem *problem, const Tiling *tiling);
double channelwise_cost(const Problem *problem, Layout output);
double sparse_product_cost(const Variant *variant, const Weights *weights, int batch);
double int8_product_cost(const Weights *weights, int batch);
// XNNPACK's, and that of edgekit's dense kernel for a few rows of floats.
double dense_product_cost(const Variant *variant, const Weights *weights, int batch);

// Reading a tensor and writing it elsewhere, as it is.
double copy_cost(const Variant *variant, const Tensor *tensor);
// Between channel-last and patches, one way.
double conversion_cost(const Variant *variant, const Tensor *tensor);

// XNNPACK's for a convolution or a pool, on the hopeful side, so that a close call leaves the layer there.
double dense_cost(const Variant *variant, const Layer *layer);

// How many times faster the host is for having int8 weights where edgekit has floats.
double int8_advantage(const Variant *variant, const Weights *weights);

// The bytes that a core can expect to keep in its own caches.
size_t private_cache_bytes(const Variant *variant);

static inline double vector_count(const Variant *variant, const Tensor *tensor) {
  return (double)element_count(tensor) / (variant->lanes * (tensor->type == TYPE_INT8 ? QUAD : 1));
}
