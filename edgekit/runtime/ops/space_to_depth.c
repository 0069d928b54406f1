// Each block of pixels becomes one pixel's channels, row by row. The strides are the block's sides, and pixels past the
// last whole block are dropped.
#include <string.h>

#include "op.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const int down = node->slide.stride_y, across = node->slide.stride_x;
  if (!is_image(input) || !is_image(output)) return NOT_AN_IMAGE;
  if (min_int(down, across) < 1 || max_int(down, across) > LONGEST_SIDE) return "its block has no valid size";
  const bool fits = input->dims[0] == output->dims[0] && output->dims[1] == input->dims[1] / down &&
                    output->dims[2] == input->dims[2] / across &&
                    output->dims[3] == (int64_t)input->dims[3] * down * across;
  return fits ? NULL : BAD_SHAPE;
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Extent input = kernel->layer.input, output = kernel->layer.output;
  const int down = kernel->node->slide.stride_y, end = share_start(output.height * down, task + 1, kernel->tasks);
  const size_t pixel = input.channels * element_size(kernel_output(kernel)), run = kernel->node->slide.stride_x * pixel;
  for (int y = share_start(output.height * down, task, kernel->tasks); y < end; y++) {
    const char *from = operands->input.data + y * pixel * input.width;
    char *to = operands->output.data + ((size_t)(y / down) * output.width * down + y % down) * run;
    for (int x = 0; x < output.width; x++) memcpy(to + x * run * down, from + x * run, run);
  }
}

const Op space_to_depth_op = {"space-to-depth", check, .only_moves = true,
                              .reference = {.run = run, .goes_by_image = true}};
