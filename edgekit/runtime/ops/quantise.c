// From float32 to int8 or back, whichever the tensors are.
#include "op.h"

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  if (input->type != (holds_int8(output) ? TYPE_FLOAT32 : TYPE_INT8)) return "it is not between float32 and int8";
  return element_count(input) == element_count(output) ? NULL : BAD_SHAPE;
}

static size_t share_of(const Kernel *kernel, int task) {
  return (size_t)share_start((int64_t)element_count(kernel_output(kernel)), task, kernel->tasks);
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  for (size_t i = share_of(kernel, task), end = share_of(kernel, task + 1); i < end; i++)
    put_result(kernel, operands->output.data, i, real_at(kernel_input(kernel), operands->input.data, i));
}

static double host_cost(const Kernel *kernel) {
  return copy_cost(kernel->variant, holds_int8(kernel_input(kernel)) ? kernel_output(kernel) : kernel_input(kernel));
}

static double cost(Kernel *kernel) { return host_cost(kernel); }

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  const size_t first = share_of(kernel, task), count = share_of(kernel, task + 1) - first;
  char *to = operands->output.data, *from = operands->input.data;
  const Variant *floats = kernel->variant->floats;
  if (holds_int8(kernel_input(kernel)))
    floats->dequantise((float *)to + first, (int8_t *)from + first, count, kernel->layer.quantisation.input);
  else floats->quantise((int8_t *)to + first, (float *)from + first, count, kernel->layer.quantisation.result);
}

const Op quantise_op = {"quantise", check, .host_cost = host_cost, .reference = {.run = run_plainly},
                        .channel_last = {cost, .run = run}};
