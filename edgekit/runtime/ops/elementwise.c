// A node that is nothing but its steps.
#include "steps.h"
#include "window.h"

static bool broadcasts_to(const Tensor *tensor, const Tensor *result) {
  for (int axis = 0; axis < tensor->rank; axis++)
    if (side_from_end(tensor, axis) != 1 && side_from_end(tensor, axis) != side_from_end(result, axis)) return false;
  return tensor->rank <= result->rank;
}

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *output = output_of(graph, node);
  for (int read = 0; read < read_count(node); read++)
    if (tensor_read(node, read) != NO_TENSOR && !broadcasts_to(&graph->tensors[tensor_read(node, read)], output))
      return BAD_SHAPE;
  return NULL;
}

static bool suits_patches(const Graph *graph, const Node *node) {
  for (int i = 0; i < node->step_count; i++)
    if (node->steps[i].broadcast == OTHER_BROADCAST) return false;
  return is_image(output_of(graph, node)) && same_shape(input_of(graph, node), output_of(graph, node));
}

static double host_cost(const Kernel *) { return 0; }

static double cost(Kernel *kernel) { return patch_vectors(kernel, kernel->tiling.output); }

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  kernel->variant->run_steps(kernel->packed, operands, region_of(kernel, task));
}

static void run_rows(const Kernel *kernel, const Operands *operands, int first, int end, void *) {
  kernel->variant->run_steps(kernel->packed, operands, (Region){0, kernel->layer.output.channels, first, end});
}

static bool take_all_steps(Kernel *kernel, Pool *) {
  kernel->layer.step_count = kernel->node->step_count;
  return true;
}

const Op elementwise_op = {
    .name = "elementwise",
    .check = check,
    .host_cost = host_cost,
    .fuses = FUSES_ANY_OPERAND,
    .suits_patches = suits_patches,
    .reference = {.prepare = take_all_steps, .run = run_all_steps},
    .patches = {cost, prepare_channelwise, run, run_rows},
};
