// Rows of an embedding table, read straight from its sparse form.
#include <stdio.h>
#include <string.h>

#include "op.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node);
  if (input->type != TYPE_INT32 || has_int8_weights(&node->weights) || holds_int8(output_of(graph, node)))
    return "edgekit's kernel for it is for float32";
  return element_count(output_of(graph, node)) == element_count(input) * node->weights.channels ? NULL : BAD_SHAPE;
}

// The host would keep the whole table expanded, which is a cost in memory that no time makes up for.
static double host_cost(const Kernel *kernel) {
  return kernel->node->weights.row_starts ? INFINITY : copy_cost(kernel->variant, kernel_output(kernel));
}

static double cost(Kernel *kernel) {
  kernel->uses_zeros = kernel->node->weights.row_starts;
  return copy_cost(kernel->variant, kernel_output(kernel));
}

static bool prepare(Kernel *kernel, Pool *) { return (kernel->tasks = 1); }

static void run(const Kernel *kernel, const Operands *operands, int, void *) {
  const Weights *table = &kernel->node->weights;
  float *result = (float *)operands->output.data;
  for (size_t i = 0; i < element_count(kernel_input(kernel)); i++, result += table->channels) {
    const int32_t row = ((const int32_t *)operands->input.data)[i];
    if (row < 0 || row >= table->filters) {
      snprintf(operands->error, FAULT_BYTES, "an index is outside the %d rows of its embedding", table->filters);
      return;
    }
    memset(result, 0, table->channels * sizeof *result);
    for (int j = row_start(table, row); j < row_start(table, row + 1); j++)
      result[channel_at(table, row, j)] = weight_at(table, row, j);
  }
}

const Op lookup_op = {"sparse-lookup", check, .host_cost = host_cost, .reference = {cost, prepare, run}};
