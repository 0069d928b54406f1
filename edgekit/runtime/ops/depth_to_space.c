// Each pixel's channels become a block of pixels, row by row. The strides are the block's sides, and the output may
// end inside the last block.
#include <string.h>

#include "op.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const int down = node->slide.stride_y, across = node->slide.stride_x;
  if (!is_image(input) || !is_image(output)) return NOT_AN_IMAGE;
  if (min_int(down, across) < 1 || max_int(down, across) > LONGEST_SIDE) return "its block has no valid size";
  const bool fits = input->dims[0] == output->dims[0] && input->dims[1] == divide_up(output->dims[1], down) &&
                    input->dims[2] == divide_up(output->dims[2], across) &&
                    input->dims[3] == (int64_t)output->dims[3] * down * across;
  return fits ? NULL : BAD_SHAPE;
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Extent input = kernel->layer.input, output = kernel->layer.output;
  const int down = kernel->node->slide.stride_y, across = kernel->node->slide.stride_x;
  const int end = share_start(output.height, task + 1, kernel->tasks);
  const size_t size = element_size(kernel_output(kernel)), input_pixel = input.channels * size;
  const size_t run = across * size * output.channels, row_length = output.width * size * output.channels;
  for (int y = share_start(output.height, task, kernel->tasks); y < end; y++) {
    const char *from = operands->input.data + y / down * input_pixel * input.width + y % down * run;
    char *to = operands->output.data + y * row_length;
    for (size_t done = 0; done < row_length; done += run, from += input_pixel)
      memcpy(to + done, from, run < row_length - done ? run : row_length - done);
  }
}

const Op depth_to_space_op = {"depth-to-space", check, .only_moves = true,
                              .reference = {.run = run, .goes_by_image = true}};
