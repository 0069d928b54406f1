// Writes weights as the elements of a variant's lanes: floats, halves, or 32 bits for int8.
#pragma once

#include <string.h>

#include "variant.h"
#include "graph/layer.h"

// Each returns the place after the element.

static inline char *put_bits(char *to, uint32_t bits) {
  memcpy(to, &bits, sizeof bits);
  return to + sizeof bits;
}

static inline char *put_real(char *to, float value, [[maybe_unused]] Precision precision) {
#if defined(__aarch64__)
  if (precision == FP16) {
    memcpy(to, &(_Float16){(_Float16)value}, sizeof(_Float16));
    return to + sizeof(_Float16);
  }
#endif
  memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

// int8 kernels multiply stored values, so the bias takes back what their zero point adds.
static inline char *put_bias(char *to, const Variant *variant, const Layer *layer, const Weights *weights, int filter,
                             int weight_sum) {
  const bool has_bias =
      weights->bias && filter < (layer->operation == OP_depthwise ? weights->channels : weights->filters);
  if (!has_int8_weights(weights))
    return put_real(to, has_bias ? ((const float *)weights->bias)[filter] : 0, variant->precision);
  const uint32_t zero = (uint32_t)(layer->quantisation.input.zero_point + variant->stored_offset);
  return put_bits(to, (has_bias ? ((const uint32_t *)weights->bias)[filter] : 0) - zero * (uint32_t)weight_sum);
}
