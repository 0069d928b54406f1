#include "reference.h"

#include "cpu/rescale.h"

typedef struct {
  const Layer *layer;
  const Weights *weights;
  const void *input, *residual;
} Operands;

static double input_at(const Operands *operands, int y, int x, int tap, int channel) {
  const Layer *layer = operands->layer;
  const Slide slide = layer->slide;
  const int row = y * slide.stride_y + tap / slide.width - slide.pad_top;
  const int column = x * slide.stride_x + tap % slide.width - slide.pad_left;
  const bool is_inside = row >= 0 && row < layer->input.height && column >= 0 && column < layer->input.width;
  const size_t index = ((size_t)row * layer->input.width + column) * layer->input.channels + channel;
  return (is_inside ? stored_value(operands->input, is_int8(layer), index) : layer->padding) -
         layer->quantisation.input.zero_point;
}

// A double holds every sum of int8 products exactly.
static double operate(const Operands *operands, int y, int x, int filter) {
  const Operation operation = operands->layer->operation;
  const Weights *weights = operands->weights;
  double result = operation == MAX_POOL ? -INFINITY : 0;
  if (weights->bias)
    result =
        weights->is_int8 ? (double)((const int32_t *)weights->bias)[filter] : ((const float *)weights->bias)[filter];
  for (int tap = 0; tap < tap_count(operands->layer->slide); tap++) {
    if (operation == MAX_POOL) {
      const double value = input_at(operands, y, x, tap, filter);
      if (value > result) result = value;
    } else if (operation == DEPTHWISE) {
      const double weight = stored_value(weights->values, weights->is_int8, (size_t)tap * weights->channels + filter);
      result += weight * input_at(operands, y, x, tap, filter);
    } else {
      const int row = filter * weights->taps + tap, *starts = weights->row_starts;
      const int start = starts ? starts[row] : row * weights->channels;
      for (int i = start; i < (starts ? starts[row + 1] : start + weights->channels); i++)
        result += stored_value(weights->values, weights->is_int8, i) *
                  input_at(operands, y, x, tap, starts ? weights->row_channels[i] : i - start);
    }
  }
  return result;
}

// LiteRT rounds twice: half up after the multiplier, and half away from zero after the shift.
static float rescaled(double sum, Rescale rescale) {
  const int32_t shifted = (int32_t)((uint32_t)(int64_t)sum << rescale.left_shift);
  const int64_t product = ((int64_t)shifted * rescale.multiplier + (1 << 30)) >> 31;
  const int64_t size = ((product < 0 ? -product : product) + (1ll << rescale.right_shift >> 1)) >> rescale.right_shift;
  return (float)(product < 0 ? -size : size);
}

static float output_at(const Operands *operands, int y, int x, int filter) {
  const Layer *layer = operands->layer;
  const double sum = operate(operands, y, x, filter);
  const size_t index = ((size_t)y * layer->output.width + x) * layer->output.channels + filter;
  const float residual = layer->adds ? stored_value(operands->residual, is_int8(layer), index) : 0;
  if (!is_int8(layer)) return clamp(clamp((float)sum, layer->before_add) + residual, layer->after_add);

  const Quantisation first = layer->quantisation.before_add, second = layer->quantisation.residual,
                     result = layer->quantisation.result;
  float value = rescaled(sum, filter_rescale(layer, operands->weights, filter)) + (float)first.zero_point;
  value = clamp(value, layer->before_add);
  if (layer->adds) {
    const float real =
        first.scale * (value - (float)first.zero_point) + second.scale * (residual - (float)second.zero_point);
    const float steps = clamp(real / result.scale, (Range){-256, 256});
    value = (float)((int)(steps + (steps < 0 ? -0.5f : 0.5f)) + result.zero_point);
  }
  return clamp(value, layer->after_add);
}

void reference_row(const Layer *layer, const Weights *weights, const void *input, const void *residual, void *result,
                   int row) {
  const Operands operands = {layer, weights, input, residual};
  const Extent extent = result_extent(layer);
  const int side = layer->pools ? 2 : 1;
  for (int x = 0; x < extent.width; x++) {
    for (int filter = 0; filter < extent.channels; filter++) {
      float largest = -INFINITY;
      for (int i = 0; i < side * side; i++) {
        const float value = output_at(&operands, row * side + i / side, x * side + i % side, filter);
        if (i == 0 || value > largest) largest = value;
      }
      const size_t index = ((size_t)row * extent.width + x) * extent.channels + filter;
      if (is_int8(layer)) ((int8_t *)result)[index] = (int8_t)largest;
      else ((float *)result)[index] = largest;
    }
  }
}
