#include <string.h>

#include "copying.h"

static const char *check(const Graph *graph, const Node *node) {
  return element_count(input_of(graph, node)) == element_count(output_of(graph, node)) ? NULL : BAD_SHAPE;
}

static double host_cost(const Kernel *) { return 0; }
static double cost(Kernel *) { return 0; }

static void run(const Kernel *kernel, const Operands *operands, int, void *) {
  if (operands->output.data != operands->input.data)
    memcpy(operands->output.data, operands->input.data, element_count(kernel_output(kernel)) * sizeof(float));
}

const Op reshape_op = {"reshape", check, .host_cost = host_cost,
                       .reference = {cost, prepare_one_task, run, .sharing = OUTPUT_IN_INPUT}};
