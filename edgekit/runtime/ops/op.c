#include "op.h"

const char BAD_SHAPE[] = "the output's size does not follow from the input's";
const char NOT_AN_IMAGE[] = "needs float32 or int8 tensors of four dimensions, within the size limits";
const char OUT_OF_MEMORY[] = "out of memory";

#define LIST_OP(name) [OP_##name] = &name##_op,
static const Op *const OP_TABLE[OP_COUNT] = {OPS(LIST_OP)};

const Op *op_of(const Node *node) { return OP_TABLE[node->kind]; }

static const char *check_types(const Graph *graph, const Node *node) {
  const Tensor *output = output_of(graph, node);
  bool is_alike = output->type == TYPE_FLOAT32 || output->type == TYPE_INT8;
  for (int read = node->kind == OP_lookup || node->kind == OP_quantise; read < read_count(node); read++)
    if (tensor_read(node, read) != NO_TENSOR) is_alike &= graph->tensors[tensor_read(node, read)].type == output->type;
  if (!is_alike) return "needs float32 or int8 tensors of one type, within the size limits";
  for (int i = 0; op_of(node)->only_moves && i < node->input_count; i++)
    if (!same_quantisation(graph->tensors[node->inputs[i]].quantisation, output->quantisation))
      return "it changes the int8 scale";
  return NULL;
}

const char *add_node(Graph *graph, Node node) {
  const Op *op = op_of(&node);
  const char *reason = check_types(graph, &node) ?: op->check(graph, &node);
  if (reason && !(reason == BAD_SHAPE && graph->has_open_sizes)) return reason;
  if (op->lower && !graph->has_open_sizes) return op->lower(graph, node) ? NULL : OUT_OF_MEMORY;
  graph->nodes[graph->node_count++] = node;
  return NULL;
}
