#include "heads.h"

#include <string.h>

enum { LONGEST_CHAIN = 6 };

// Where a tensor's elements lie in the tokens that it was made of.
typedef struct {
  int tokens;
  int64_t offset, strides[MAX_RANK];
} Origin;

static bool is_tokens(const Tensor *tensor) { return is_image(tensor) && tensor->dims[0] == 1 && tensor->dims[1] == 1; }

// False unless it only adds and drops axes of one element.
static bool follow_reshape(const Tensor *from, const Tensor *to, const int64_t *before, int64_t *after) {
  for (int axis = 0, old = 0; axis < to->rank; axis++) {
    if (to->dims[axis] == 1) continue;
    while (old < from->rank && from->dims[old] == 1) old++;
    if (old == from->rank || from->dims[old] != to->dims[axis]) return false;
    after[axis] = before[old++];
  }
  return true;
}

static bool trace(const Graph *graph, const Node *node, int steps_left, Origin *origin) {
  if (!node || !steps_left || node->output == NO_TENSOR || node->step_count) return false;
  if (node->kind != OP_reshape && node->kind != OP_transpose && node->kind != OP_slice) return false;
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  Origin before;
  if (!trace(graph, producer_of(graph, node->inputs[0]), steps_left - 1, &before)) {
    if (node->kind != OP_reshape || !is_tokens(input) || same_shape(input, output)) return false;
    *origin = (Origin){node->inputs[0]};
    for (int64_t axis = output->rank - 1, stride = 1; axis >= 0; stride *= output->dims[axis--])
      origin->strides[axis] = stride;
    return true;
  }
  *origin = (Origin){before.tokens, before.offset};
  if (node->kind == OP_reshape) return follow_reshape(input, output, before.strides, origin->strides);
  for (int axis = 0; axis < output->rank; axis++) {
    if (node->kind == OP_slice) origin->offset += node->starts[axis] * before.strides[axis];
    if (output->dims[axis] == 1) continue;
    origin->strides[axis] =
        node->kind == OP_slice ? before.strides[axis] * node->strides[axis] : before.strides[node->permutation[axis]];
  }
  return true;
}

// Removes the moves that only this node needed.
static void read_instead(Graph *graph, Node *node, int tensor) {
  graph->tensors[tensor].reads++;
  for (int old = node->inputs[0]; !--graph->tensors[old].reads && !graph->tensors[old].is_output;) {
    Node *producer = producer_of(graph, old);
    old = producer->inputs[0];
    remove_node(graph, producer, node);
  }
  node->inputs[0] = tensor;
}

// `is_transposed` says that the node's output has each head's tokens last, and that its one reader can do without that.
static bool find_split(Graph *graph, Node *node, bool is_transposed) {
  Origin origin;
  if (!trace(graph, node, LONGEST_CHAIN, &origin)) return false;
  Tensor *heads = output_of(graph, node);
  const Extent tokens = extent_of(&graph->tensors[origin.tokens]);
  const int count = heads->dims[2 + is_transposed], depth = heads->dims[3 - is_transposed];
  if (!is_image(heads) || heads->dims[0] != 1 || count != tokens.width ||
      origin.strides[2 + is_transposed] != tokens.channels || origin.strides[3 - is_transposed] != 1 ||
      origin.offset + (heads->dims[1] - 1) * origin.strides[1] + depth > tokens.channels)
    return false;
  read_instead(graph, node, origin.tokens);
  node->kind = OP_split_heads;
  node->starts[3] = (int)origin.offset, node->strides[1] = heads->dims[1] > 1 ? (int)origin.strides[1] : 0;
  if (is_transposed) heads->id = NO_TENSOR, heads->dims[2] = count, heads->dims[3] = depth;
  return true;
}

static void find_merge(Graph *graph, Node *reshape) {
  const Node *transpose = producer_of(graph, reshape->inputs[0]);
  if (!transpose || transpose->kind != OP_transpose || transpose->step_count) return;
  const Tensor *heads = input_of(graph, transpose), *tokens = output_of(graph, reshape);
  if (!is_image(heads) || !is_tokens(tokens) || heads->dims[0] != 1 || heads->dims[2] != tokens->dims[2] ||
      memcmp(transpose->permutation, (int[]){0, 2, 1, 3}, IMAGE_RANK * sizeof(int)))
    return;
  read_instead(graph, reshape, transpose->inputs[0]);
  reshape->kind = OP_merge_heads;
  reshape->strides[1] = heads->dims[3];
}

// From the end, so that each chain is taken whole.
void find_heads(Graph *graph) {
  for (Node *node = graph->nodes + graph->node_count; node-- > graph->nodes;) {
    if (node->output == NO_TENSOR) continue;
    if (node->kind == OP_matrix_product && is_private(&graph->tensors[node->inputs[1]]))
      node->is_transposed ^= find_split(graph, producer_of(graph, node->inputs[1]), true);
    else if (!find_split(graph, node, false) && node->kind == OP_reshape) find_merge(graph, node);
  }
  index_graph(graph);
}
