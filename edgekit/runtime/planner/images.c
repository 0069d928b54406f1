#include "images.h"

#include <string.h>

#include "cpu/matrix.h"
#include "ops/op.h"

static int missing_axes(const Tensor *tensor) {
  return tensor->type == TYPE_OPAQUE ? 0 : max_int(0, IMAGE_RANK - tensor->rank);
}

// Only for a tensor that misses axes, and so leaves room for them.
static void insert_in_front(int values[MAX_RANK], int count, int value) {
  memmove(values + count, values, (IMAGE_RANK - count) * sizeof *values);
  for (int axis = 0; axis < count; axis++) values[axis] = value;
}

static void renumber_axes(Node *node, int added) {
  if (node->kind == OP_concatenate) node->axis += added;
  insert_in_front(node->starts, added, 0);
  insert_in_front(node->strides, added, 1);
  insert_in_front(node->permutation, added, 0);
  for (int axis = 0; axis < IMAGE_RANK; axis++) node->permutation[axis] += axis < added ? axis : added;
}

static void add_axes(Graph *graph) {
  Node *end = graph->nodes + graph->node_count;
  for (Node *node = graph->nodes; node < end; node++)
    if (missing_axes(output_of(graph, node))) renumber_axes(node, missing_axes(output_of(graph, node)));
  for (Tensor *tensor = graph->tensors; tensor < graph->tensors + graph->tensor_count; tensor++) {
    if (!missing_axes(tensor)) continue;
    insert_in_front(tensor->dims, missing_axes(tensor), 1);
    tensor->rank = IMAGE_RANK;
  }
  for (Node *node = graph->nodes; node < end; node++)
    for (Step *step = node->steps; step < node->steps + node->step_count; step++)
      if (has_operand(step)) step->broadcast = broadcast_of(&graph->tensors[step->operand], output_of(graph, node));
}

// A reshape that now changes nothing would stand between nodes that could be fused.
static void drop_reshape(Graph *graph, Node *reshape) {
  Node *producer = producer_of(graph, reshape->inputs[0]);
  if (!producer || producer->kind == OP_UNSUPPORTED || !is_private(input_of(graph, reshape)) ||
      !same_shape(input_of(graph, reshape), output_of(graph, reshape)))
    return;
  producer->output = reshape->output;
  output_of(graph, producer)->producer = (int)(producer - graph->nodes);
  remove_node(graph, reshape, producer);
}

static bool has_pixels(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  return is_image(input) && is_image(output) && !memcmp(input->dims, output->dims, 3 * sizeof(int)) &&
         input->dims[3] == node->weights.channels && input->dims[1] * input->dims[2] > MOST_MATRIX_ROWS;
}

bool make_images(Graph *graph) {
  add_axes(graph);
  for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (node->kind == OP_reshape) drop_reshape(graph, node);
    if (node->kind != OP_fully_connected || !has_pixels(graph, node)) continue;
    node->kind = OP_convolution;
    if (!node->statistics && !(node->statistics = gather_statistics(&graph->pool, &node->weights, node->slide)))
      return false;
  }
  index_graph(graph);
  return true;
}
