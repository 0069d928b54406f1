#include "window.h"

enum { REGIONS_PER_THREAD = 4 };

const char *check_window(const Graph *graph, const Node *node, int longest_side, int longest_stride) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const Slide slide = node->slide;
  if (!is_image(input) || !is_image(output)) return NOT_AN_IMAGE;
  if (max_int(slide.height, slide.width) > longest_side)
    return longest_side == MAX_SIDE ? "the kernel is larger than 7x7" : "the window is too large";
  if (max_int(slide.stride_y, slide.stride_x) > longest_stride) return "the stride is too long";
  if (max_int(slide.dilation_y, slide.dilation_x) > MAX_DILATION) return "the dilation is above 64";
  return input->dims[0] == output->dims[0] ? NULL : BAD_SHAPE;
}

double host_window_cost(const Kernel *kernel) { return dense_cost(kernel->variant, &kernel->layer); }

double cost_channelwise(Kernel *kernel) {
  const Problem problem = problem_of(kernel);
  return channelwise_cost(&problem, kernel->tiling.output);
}

// Threads keep to the rows that they had in the layer before, if there are enough rows to share.
static int row_parts(const Kernel *kernel) {
  return !kernel->method->reduces && kernel->tiling.output.patch_height >= 2 * kernel->threads ? kernel->threads : 1;
}

bool prepare_channelwise(Kernel *kernel, Pool *pool) {
  const int quads = divide_up(kernel->layer.output.channels, QUAD), rows = row_parts(kernel);
  kernel->tasks = kernel->threads == 1 ? 1 : rows * min_int(quads, REGIONS_PER_THREAD * kernel->threads / rows);
  const Problem problem = problem_of(kernel);
  return (kernel->packed = pack_layer(pool, &problem, &kernel->tiling, kernel->node, 1, kernel->ring_rows));
}

Region region_of(const Kernel *kernel, int task) {
  const int channels = kernel->layer.output.channels, height = kernel->tiling.output.patch_height;
  const int rows = row_parts(kernel), parts = kernel->tasks / rows, quads = divide_up(channels, QUAD);
  return (Region){QUAD * share_start(quads, task % parts, parts),
                  min_int(channels, QUAD * share_start(quads, task % parts + 1, parts)),
                  share_start(height, task / parts, rows), share_start(height, task / parts + 1, rows)};
}

void run_channelwise(const Kernel *kernel, const Operands *operands, int task, void *) {
  kernel->variant->run_channelwise(kernel->packed, operands, region_of(kernel, task));
}
