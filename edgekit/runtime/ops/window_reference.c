#include "window.h"

typedef struct {
  const Layer *layer;
  const Weights *weights;
  const void *input, *residual;
} Window;

static Storage storage_of(const Layer *layer) { return is_int8(layer) ? STORED_INT8 : STORED_FLOAT32; }

// The number of the pixel that a tap reads, or -1 for padding.
static ptrdiff_t pixel_at(const Layer *layer, int y, int x, int tap) {
  const Slide slide = layer->slide;
  const int row = y * slide.stride_y + tap / slide.width * slide.dilation_y - slide.pad_top;
  const int column = x * slide.stride_x + tap % slide.width * slide.dilation_x - slide.pad_left;
  const bool is_inside = row >= 0 && row < layer->input.height && column >= 0 && column < layer->input.width;
  return is_inside ? (ptrdiff_t)row * layer->input.width + column : -1;
}

static double input_at(const Window *window, ptrdiff_t pixel, int channel) {
  const Layer *layer = window->layer;
  const float stored = pixel < 0
                           ? layer->padding
                           : stored_value(window->input, storage_of(layer), pixel * layer->input.channels + channel);
  return stored - (float)layer->quantisation.input.zero_point;
}

// A double holds every sum of int8 products exactly.
static double operate(const Window *window, int y, int x, int filter) {
  const OpKind operation = window->layer->operation;
  const Weights *weights = window->weights;
  double result = operation == OP_max_pool ? -INFINITY : 0;
  if (weights->bias)
    result = has_int8_weights(weights) ? (double)((const int32_t *)weights->bias)[filter]
                                       : ((const float *)weights->bias)[filter];
  int inside = 0;
  for (int tap = 0; tap < tap_count(window->layer->slide); tap++) {
    const ptrdiff_t pixel = pixel_at(window->layer, y, x, tap);
    inside += pixel >= 0;
    if (operation == OP_max_pool) {
      result = max_double(result, input_at(window, pixel, filter));
    } else if (operation == OP_average_pool) {
      result += input_at(window, pixel, filter);
    } else if (operation == OP_depthwise) {
      result += weight_at(weights, filter, (size_t)tap * weights->channels + filter) * input_at(window, pixel, filter);
    } else {
      const int row = filter * weights->taps + tap;
      for (int i = row_start(weights, row); i < row_start(weights, row + 1); i++)
        result += weight_at(weights, filter, i) * input_at(window, pixel, channel_at(weights, row, i));
    }
  }
  return operation == OP_average_pool ? result / inside : result;
}

// LiteRT rounds twice: half up after the multiplier, and half away from zero after the shift.
float requantise_plainly(double sum, const Layer *layer, const Weights *weights, int filter) {
  const Rescale rescale = filter_rescale(layer, weights, filter);
  const int32_t shifted = (int32_t)((uint32_t)(int64_t)sum << rescale.left_shift);
  const int64_t product = ((int64_t)shifted * rescale.multiplier + (1 << 30)) >> 31;
  const int64_t size = ((product < 0 ? -product : product) + (1ll << rescale.right_shift >> 1)) >> rescale.right_shift;
  return clamp((float)((product < 0 ? -size : size) + layer->quantisation.result.zero_point), layer->after_add);
}

static float output_at(const Window *window, int y, int x, int filter) {
  const Layer *layer = window->layer;
  const double sum = operate(window, y, x, filter);
  const Quantisation result = layer->quantisation.result;
  if (is_int8(layer) && layer->operation == OP_average_pool)
    return clamp(quantise(sum * result.scale, result), layer->after_add);
  if (is_int8(layer)) return requantise_plainly(sum, layer, window->weights, filter);
  const size_t index = ((size_t)y * layer->output.width + x) * layer->output.channels + filter;
  const float residual = layer->adds ? ((const float *)window->residual)[index] : 0;
  return clamp(clamp((float)sum, layer->before_add) + residual, layer->after_add);
}

static void put_pixel(const Window *window, int y, int x, void *result) {
  const Extent extent = result_extent(window->layer);
  const int side = window->layer->pools ? 2 : 1;
  for (int filter = 0; filter < extent.channels; filter++) {
    float largest = -INFINITY;
    for (int i = 0; i < side * side; i++) {
      const float value = output_at(window, y * side + i / side, x * side + i % side, filter);
      if (i == 0 || value > largest) largest = value;
    }
    const size_t index = ((size_t)y * extent.width + x) * extent.channels + filter;
    if (is_int8(window->layer)) ((int8_t *)result)[index] = (int8_t)largest;
    else ((float *)result)[index] = largest;
  }
}

void run_window_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Layer *layer = &kernel->layer;
  const Window window = {layer, &kernel->node->weights, operands->input.data,
                         operands->steps[layer->residual_step].data};
  const Extent extent = result_extent(layer);
  const int end = share_start(extent.height, task + 1, kernel->tasks);
  for (int y = share_start(extent.height, task, kernel->tasks); y < end; y++)
    for (int x = 0; x < extent.width; x++) put_pixel(&window, y, x, operands->output.data);
}
