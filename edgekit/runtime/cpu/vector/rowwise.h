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

// Some neighbouring positions go together, which fills cache lines and keeps several sums under way.
typedef Floats Scores[SOFTMAX_POSITIONS];

INLINE void exponentiate(Scores *scores, int channels, const Scores largest, float factor, Scores sums) {
  ROLLED for (int channel = 0; channel < channels; channel++) {
    UNROLLED for (int i = 0; i < SOFTMAX_POSITIONS; i++) {
      scores[channel][i] = (scores[channel][i] - largest[i]) * factor;
    }
  }
  FLOAT_VARIANT.functions[FUNCTION_exp_up_to_zero](scores, scores, NULL, channels * sizeof(Scores) / VECTOR_BYTES, 0,
                                                   0);
  ROLLED for (int channel = 0; channel < channels; channel++) {
    UNROLLED for (int i = 0; i < SOFTMAX_POSITIONS; i++) sums[i] += scores[channel][i];
  }
}

static void softmax(const PackedLayer *packed, const Operands *operands, Positions positions, float factor,
                    void *scratch) {
  const Quantisation result = packed->layer.quantisation.result;
  const View input = operands->input, output = operands->output;
  const int channels = packed->layer.input.channels, units = unit_count(channels, IS_INT8);
  Scores *scores = scratch;
  factor *= scale_of(packed->layer.quantisation.input);
  for (int first = positions.first; first < positions.end; first += SOFTMAX_POSITIONS) {
    // Past the end, it does the last position again.
    size_t places[SOFTMAX_POSITIONS];
    Scores largest, shares = {0};
    UNROLLED for (int i = 0; i < SOFTMAX_POSITIONS; i++) places[i] = (size_t)min_int(first + i, positions.end - 1),
                                                         largest[i] = -INFINITY - (Floats){0};
    ROLLED for (int channel = 0; channel < units * UNIT_CHANNELS; channel++) {
      const int own = min_int(channel, channels - 1);
      UNROLLED for (int i = 0; i < SOFTMAX_POSITIONS; i++) {
        const Floats score = scores[channel][i] =
            channel_of(plane_of(input, own / UNIT_CHANNELS)[places[i]], own % UNIT_CHANNELS);
        largest[i] = LARGER(largest[i], score);
      }
    }
    exponentiate(scores, channels, largest, factor, shares);
    UNROLLED for (int i = 0; i < SOFTMAX_POSITIONS; i++) shares[i] = 1 / (shares[i] * scale_of(result));
    ROLLED for (int unit = 0; unit < units; unit++) {
      UNROLLED for (int i = 0; i < SOFTMAX_POSITIONS; i++) {
        Floats own[UNIT_CHANNELS];
        UNROLLED for (int j = 0; j < UNIT_CHANNELS; j++) own[j] = scores[unit * UNIT_CHANNELS + j][i] * shares[i];
        plane_of(output, unit)[places[i]] = to_unit(own, result);
      }
    }
  }
}
