// The kernels that go along the channels of each pixel (ops/rowwise.h).
#pragma once

#include "reals.h"

extern const Variant FLOAT_VARIANT;

// Less their zero points.
INLINE Floats sum_position(const Layer *layer, View input) {
  const int channels = layer->input.channels, units = unit_count(channels, IS_INT8);
#if IS_INT8
  Vector sum = multiply_add(splat(-channels * stored_zero(layer->quantisation.input)), *plane_of(input, units - 1),
                            ones_of(units - 1, channels));
  ROLLED for (int unit = 0; unit < units - 1; unit++) sum =
      multiply_add(sum, *plane_of(input, unit), splat(0x01010101));
  return __builtin_convertvector(sum, Floats);
#else
  Floats sums[QUAD] = {0};
  int unit = 0;
  ROLLED for (; unit + QUAD <= units; unit += QUAD) {
    UNROLLED for (int i = 0; i < QUAD; i++) sums[i] += channel_of(*plane_of(input, unit + i), 0);
  }
  ROLLED for (; unit < units; unit++) sums[0] += channel_of(*plane_of(input, unit), 0);
  return sums[0] + sums[1] + (sums[2] + sums[3]);
#endif
}

static void sum_channels(const PackedLayer *packed, const Operands *operands, Positions positions, float factor) {
  const Layer layer = packed->layer;
  const Layout layout = packed->tiling.input;
  factor *= scale_of(layer.quantisation.input) / scale_of(layer.quantisation.result);
  for (int position = positions.first; position < positions.end; position++) {
    const Floats sums = sum_position(&layer, moved(operands->input, (size_t)position)) * factor;
    int lane = 0;
    for (int y = position / layout.patch_width; y < layer.input.height;
         y += layout.patch_height, lane += layout.grid_width)
      ROLLED for (int x = position % layout.patch_width, own = lane; x < layer.input.width;
                  x += layout.patch_width, own++) {
        put_lane(operands->output.data, (size_t)y * layer.input.width + x, sums, own, layer.quantisation.result);
      }
  }
}

// A smaller share would be denormal after the division, which slows some cores down.
static const float LEAST_EXPONENT = -64;

// `count` is a multiple of four.
INLINE Floats exponentiate(Floats *values, int count, float factor) {
  Floats largest[QUAD] = {values[0], values[1], values[2], values[3]}, sums[QUAD] = {0};
  ROLLED for (int first = QUAD; first < count; first += QUAD) {
    UNROLLED for (int i = 0; i < QUAD; i++) largest[i] = LARGER(largest[i], values[first + i]);
  }
  UNROLLED for (int i = 1; i < QUAD; i++) largest[0] = LARGER(largest[0], largest[i]);
  ROLLED for (int i = 0; i < count; i++) {
    const Floats exponent = (values[i] - largest[0]) * factor;
    values[i] = SELECT(exponent < LEAST_EXPONENT, -INFINITY - (Floats){0}, exponent);
  }
  FLOAT_VARIANT.functions[FUNCTION_exp_up_to_zero](values, values, NULL, count * sizeof(Floats) / VECTOR_BYTES, 0, 0);
  ROLLED for (int first = 0; first < count; first += QUAD) {
    UNROLLED for (int i = 0; i < QUAD; i++) sums[i] += values[first + i];
  }
  return sums[0] + sums[1] + (sums[2] + sums[3]);
}

static void softmax(const PackedLayer *packed, const Operands *operands, Positions positions, float factor,
                    void *scratch) {
  const Quantisation result = packed->layer.quantisation.result;
  const int channels = packed->layer.input.channels, units = unit_count(channels, IS_INT8);
  Floats *values = scratch;
  factor *= scale_of(packed->layer.quantisation.input);
  for (int position = positions.first; position < positions.end; position++) {
    const View input = moved(operands->input, (size_t)position), output = moved(operands->output, (size_t)position);
    ROLLED for (int unit = 0; unit < units; unit++) {
      const Vector own = *plane_of(input, unit);
      UNROLLED for (int i = 0; i < UNIT_CHANNELS; i++) values[unit * UNIT_CHANNELS + i] = channel_of(own, i);
    }
    ROLLED for (int i = channels; i % QUAD; i++) values[i] = -INFINITY - (Floats){0};
    const Floats share = 1 / (exponentiate(values, round_up(channels, QUAD), factor) * scale_of(result));
    ROLLED for (int unit = 0; unit < units; unit++) {
      Floats own[UNIT_CHANNELS];
      UNROLLED for (int i = 0; i < UNIT_CHANNELS; i++) own[i] = values[unit * UNIT_CHANNELS + i] * share;
      *plane_of(output, unit) = to_unit(own, result);
    }
  }
}
