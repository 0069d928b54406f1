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
    for (size_t i = 0; i < outputs; i++)
      ((float *)operands->output.data)[pixel * outputs + i] =
          ((float *)operands->input.data)[pixel * inputs + kernel->node->channels[i]];
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  const int channels = kernel->layer.output.channels, end = share_start(channels, task + 1, kernel->tasks);
  for (int i = share_start(channels, task, kernel->tasks); i < end; i++)
    copy_planes(kernel, operands->output, i, operands->input, kernel->node->channels[i], 1);
}

const Op gather_channels_op = {
    .name = "gather-channels",
    .check = check,
    .suits_patches = keeps_pixels,
    .reference = {.run = run_plainly},
    .patches = {planes_cost, .run = run},
};
