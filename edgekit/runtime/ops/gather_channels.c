// Each output channel is the input's at its place in `channels`. A channel shuffle is one of these.
#include "copying.h"

static const char *check(const Graph *graph, const Node *node) {
  if (!is_image(input_of(graph, node))) return NOT_AN_IMAGE;
  if (!keeps_pixels(graph, node)) return BAD_SHAPE;
  for (int i = 0; i < output_of(graph, node)->dims[3]; i++)
    if (node->channels[i] < 0 || node->channels[i] >= input_of(graph, node)->dims[3]) return "an index is out of range";
  return NULL;
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const size_t inputs = kernel->layer.input.channels, outputs = kernel->layer.output.channels;
  const int64_t pixels = (int64_t)(element_count(kernel_output(kernel)) / outputs);
  const int end = share_start(pixels, task + 1, kernel->tasks);
  for (int pixel = share_start(pixels, task, kernel->tasks); pixel < end; pixel++)
    for (size_t i = 0; i < outputs; i++) {
      const size_t to = pixel * outputs + i, from = pixel * inputs + kernel->node->channels[i];
      if (is_int8(&kernel->layer)) operands->output.data[to] = operands->input.data[from];
      else ((float *)operands->output.data)[to] = ((float *)operands->input.data)[from];
    }
}

// Each byte of the quad comes from a plane and a byte of its own.
static void gather_quad(const Kernel *kernel, const Operands *operands, int quad) {
  const uint32_t *from[QUAD];
  int shifts[QUAD];
  for (int i = 0; i < QUAD; i++) {
    const int channel = kernel->node->channels[min_int(quad * QUAD + i, kernel->layer.output.channels - 1)];
    from[i] = (const uint32_t *)(operands->input.data + channel / QUAD * operands->input.plane);
    shifts[i] = channel % QUAD * 8;
  }
  uint32_t *restrict to = (uint32_t *)(operands->output.data + quad * operands->output.plane);
  for (size_t lane = 0, end = patch_positions(kernel->tiling.output) * kernel->variant->lanes; lane < end; lane++) {
    uint32_t bytes = 0;
    for (int i = 0; i < QUAD; i++) bytes |= (from[i][lane] >> shifts[i] & 0xff) << 8 * i;
    to[lane] = bytes;
  }
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  const int units = unit_count(kernel->layer.output.channels, is_int8(&kernel->layer));
  for (int i = share_start(units, task, kernel->tasks); i < share_start(units, task + 1, kernel->tasks); i++) {
    if (is_int8(&kernel->layer)) gather_quad(kernel, operands, i);
    else copy_planes(kernel, operands->output, i, operands->input, kernel->node->channels[i], 1);
  }
}

const Op gather_channels_op = {
    .name = "gather-channels",
    .check = check,
    .suits_patches = keeps_pixels,
    .only_moves = true,
    .reference = {.run = run_plainly},
    .patches = {planes_cost, .run = run},
};
