#include "reference.h"

static float output_at(const Conv *conv, const Filters *filters, const float *input, const float *residual, int y,
                       int x, int filter) {
  const Slide slide = conv->slide;
  float sum = filters->bias[filter];
  for (int k = filters->first[filter]; k < filters->first[filter + 1]; k++) {
    const Kernel *kernel = &filters->kernels[k];
    for (int tap = 0; tap < slide.height * slide.width; tap++) {
      const int input_y = y * slide.stride_y + tap / slide.width - slide.pad_top;
      const int input_x = x * slide.stride_x + tap % slide.width - slide.pad_left;
      if (input_y < 0 || input_y >= conv->input.height || input_x < 0 || input_x >= conv->input.width) continue;
      const size_t pixel = (size_t)input_y * conv->input.width + input_x;
      sum += kernel->weights[tap] * input[pixel * conv->input.channels + kernel->channel];
    }
  }
  sum = clamp(sum, conv->before_add);
  if (conv->adds) sum += residual[((size_t)y * conv->output.width + x) * conv->output.channels + filter];
  return clamp(sum, conv->after_add);
}

void reference_conv_row(const Conv *conv, const Filters *filters, const float *input, const float *residual,
                        float *result, int row) {
  const Extent extent = conv_result(conv);
  const int side = conv->pools ? 2 : 1;
  for (int x = 0; x < extent.width; x++) {
    for (int filter = 0; filter < extent.channels; filter++) {
      float largest = -INFINITY;
      for (int i = 0; i < side * side; i++) {
        const float value =
            output_at(conv, filters, input, residual, row * side + i / side, x * side + i % side, filter);
        if (i == 0 || value > largest) largest = value;
      }
      result[((size_t)row * extent.width + x) * extent.channels + filter] = largest;
    }
  }
}
