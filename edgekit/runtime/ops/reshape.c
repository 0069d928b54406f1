#include <string.h>

#include "copying.h"

static const char *check(const Graph *graph, const Node *node) {
  return element_count(input_of(graph, node)) == element_count(output_of(graph, node)) ? NULL : BAD_SHAPE;
}

static double host_cost(const Kernel *) { return 0; }
static double cost(Kernel *) { return 0; }

static void run_plainly(const Kernel *kernel, const Operands *operands, int, void *) {
  const Tensor *output = kernel_output(kernel);
  if (operands->output.data != operands->input.data)
    memcpy(operands->output.data, operands->input.data, element_count(output) * element_size(output));
}

static void run(const Kernel *kernel, const Operands *operands, int, void *) {
  copy_planes(kernel, operands->output, 0, operands->input, 0, kernel->layer.output.channels);
}

const Op reshape_op = {
    .name = "reshape",
    .check = check,
    .host_cost = host_cost,
    .suits_patches = keeps_pixels,
    .only_moves = true,
    .reference = {cost, prepare_one_task, run_plainly, .sharing = OUTPUT_IN_INPUT},
    .patches = {planes_cost, prepare_one_task, run, .sharing = OUTPUT_IN_INPUT},
};
