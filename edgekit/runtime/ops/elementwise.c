// A node that is nothing but its steps. In int8 it is a layer (graph/layer.h) whose window is one pixel.
#include "steps.h"
#include "window.h"

static bool broadcasts_to(const Tensor *tensor, const Tensor *result) {
  for (int axis = 0; axis < tensor->rank; axis++)
    if (side_from_end(tensor, axis) != 1 && side_from_end(tensor, axis) != side_from_end(result, axis)) return false;
  return tensor->rank <= result->rank;
}

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  if (output->type == TYPE_INT8) {
    const Layer layer = layer_of(graph, node, true);
    if (layer.step_count < node->step_count) return "edgekit's kernel for it is for float32";
    if (!is_image(output)) return NOT_AN_IMAGE;
    if (!same_shape(input, output)) return "the addition broadcasts";
    return layer.adds ? NULL : check_same_values(graph, node);
  }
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

static double cost(Kernel *kernel) {
  return is_int8(&kernel->layer) ? cost_channelwise(kernel)
                                 : (double)patch_positions(kernel->tiling.output) * kernel->layer.output.channels;
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  if (is_int8(&kernel->layer)) run_channelwise(kernel, operands, task, scratch);
  else kernel->variant->run_steps(kernel->packed, operands, region_of(kernel, task));
}

static void run_rows(const Kernel *kernel, const Operands *operands, int first, int end, void *) {
  kernel->variant->run_steps(kernel->packed, operands, (Region){0, kernel->layer.output.channels, first, end});
}

static bool take_all_steps(Kernel *kernel, Pool *) {
  kernel->layer.step_count = kernel->node->step_count;
  // The images of a batch are then one tall one.
  if (is_int8(&kernel->layer))
    kernel->layer.output.height = kernel->layer.input.height *= kernel_output(kernel)->dims[0];
  return true;
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  (is_int8(&kernel->layer) ? run_window_plainly : run_all_steps)(kernel, operands, task, scratch);
}

const Op elementwise_op = {
    .name = "elementwise",
    .check = check,
    .host_cost = host_cost,
    .has_int8 = true,
    .fuses = FUSES_ANY_OPERAND,
    .suits_patches = suits_patches,
    .reference = {.prepare = take_all_steps, .run = run_plainly},
    .patches = {cost, prepare_channelwise, run, run_rows},
};
