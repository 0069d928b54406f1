#include "packing.h"

#include <stdlib.h>

#include "elements.h"
#include "reorder.h"

static bool pack_rescales(PackedLayer *packed, const Weights *weights) {
  const int filters = packed->layer.output.channels;
  packed->rescales = calloc((size_t)round_up(filters, QUAD), sizeof(Rescale));
  for (int i = 0; packed->rescales && i < filters; i++)
    packed->rescales[i] = filter_rescale(&packed->layer, weights, i);
  return packed->rescales;
}

static float depthwise_weight(const Weights *weights, int tap, int channel) {
  if (channel >= weights->channels) return 0;
  return stored_value(weights->values, weights->is_int8, (size_t)tap * weights->channels + channel);
}

// In int8, a weight stands in its own channel's byte, so that a dot product picks that channel out of the quad.
static bool pack_depthwise(PackedLayer *packed, const Variant *variant, const Weights *weights) {
  char *to = packed->weights = malloc(round_up(weights->channels, QUAD) * (1 + weights->taps) * element_bytes(variant));
  for (int first = 0; to && first < weights->channels; first += QUAD) {
    for (int channel = first; channel < first + QUAD; channel++) {
      int sum = 0;
      for (int tap = 0; weights->is_int8 && tap < weights->taps; tap++)
        sum += (int)depthwise_weight(weights, tap, channel);
      to = put_bias(to, variant, &packed->layer, weights, channel, sum);
    }
    for (int tap = 0; tap < weights->taps; tap++)
      for (int i = 0; i < QUAD; i++) {
        const float weight = depthwise_weight(weights, tap, first + i);
        to = weights->is_int8 ? put_bits(to, (uint32_t)(uint8_t)(int)weight << 8 * i)
                              : put_real(to, weight, variant->precision);
      }
  }
  return to;
}

PackedLayer *pack_layer(const Problem *problem, const Tiling *tiling, const Weights *weights, int threads) {
  PackedLayer *packed = malloc(sizeof *packed);
  if (!packed) return NULL;
  const Layer *layer = problem->layer;
  *packed = (PackedLayer){*layer, *tiling, problem->statistics->planes};
  bool is_whole = !is_int8(layer) || pack_rescales(packed, weights);
  if (layer->operation == DEPTHWISE) is_whole &= pack_depthwise(packed, problem->variant, weights);
  if (layer->operation == CONVOLUTION) is_whole &= reorder_rows(packed, problem->variant, weights, threads);
  if (is_whole) return packed;
  free_packed_layer(packed);
  return NULL;
}

void free_packed_layer(PackedLayer *packed) {
  if (!packed) return;
  free(packed->rescales);
  free(packed->weights);
  free(packed->codes);
  free(packed->group_starts);
  free(packed->packed_weights);
  free(packed);
}
