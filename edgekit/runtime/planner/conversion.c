#include "conversion.h"

static void to_patches(const Kernel *kernel, const Operands *operands, int row, void *) {
  kernel->variant->to_patches(kernel->tiling.result, kernel->layer.input, operands->input.data, operands->output, row);
}

static void from_patches(const Kernel *kernel, const Operands *operands, int row, void *) {
  kernel->variant->from_patches(kernel->tiling.input, kernel->layer.input, operands->output.data, operands->input, row);
}

static void flip(const Kernel *kernel, const Operands *operands, int, void *) {
  const char *restrict from = operands->input.data;
  char *restrict to = operands->output.data;
  for (size_t i = 0, count = extent_size(kernel->layer.input); i < count; i++) to[i] = (char)(from[i] ^ 0x80);
}

Kernel flipping_kernel(const Tensor *tensor) {
  static const Method FLIP = {.run = flip};
  return (Kernel){.method = &FLIP, .layer = {.input = {1, 1, (int)element_count(tensor)}}, .tasks = 1};
}

Kernel conversion_kernel(const Variant *variant, const Tensor *tensor, Layout from, Layout to) {
  static const Method TO = {.run = to_patches, .goes_by_image = true},
                      FROM = {.run = from_patches, .goes_by_image = true};
  return (Kernel){
      .method = is_patches(to) ? &TO : &FROM,
      .variant = variant,
      .layer = {.input = extent_of(tensor)},
      .tiling = {from, to, to, .cost = conversion_cost(variant, tensor)},
      .tasks = (is_patches(to) ? to : from).patch_height,
  };
}
