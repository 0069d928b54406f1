#include "graph.h"

#include <string.h>

bool open_graph(Graph *graph, int sources, int nodes, int tensors) {
  *graph = (Graph){0};
  graph->sources = POOL_ARRAY(&graph->pool, Source, sources);
  graph->nodes = POOL_ARRAY(&graph->pool, Node, nodes);
  graph->tensors = POOL_ARRAY(&graph->pool, Tensor, tensors);
  return graph->sources && graph->nodes && graph->tensors;
}

void free_graph(Graph *graph) { pool_free(&graph->pool); }

int add_tensor(Graph *graph, Tensor tensor) {
  graph->tensors[graph->tensor_count] = tensor;
  return graph->tensor_count++;
}

void index_graph(Graph *graph) {
  for (Tensor *tensor = graph->tensors; tensor < graph->tensors + graph->tensor_count; tensor++)
    tensor->producer = tensor->last_reader = NO_NODE, tensor->reads = 0;
  int kept = 0;
  for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (node->output == NO_TENSOR) continue;
    for (int read = 0; read < read_count(node); read++) {
      const int tensor = tensor_read(node, read);
      if (tensor != NO_TENSOR) graph->tensors[tensor].reads++, graph->tensors[tensor].last_reader = kept;
    }
    output_of(graph, node)->producer = kept;
    if (node != &graph->nodes[kept]) graph->nodes[kept] = *node;
    kept++;
  }
  graph->node_count = kept;
}

int fusion_root(const Graph *graph, int source) {
  while (graph->sources[source].root != source) source = graph->sources[source].root;
  return source;
}

void remove_node(Graph *graph, Node *node, const Node *root) {
  graph->sources[node->source].root = fusion_root(graph, root->source);
  node->output = NO_TENSOR;
}

bool append_step(Node *node, Step step) {
  Step *last = node->step_count ? &node->steps[node->step_count - 1] : NULL;
  if (last && last->function == FUNCTION_clamp && step.function == FUNCTION_clamp)
    *last = clamp_step(chain_ranges((Range){last->a, last->b}, (Range){step.a, step.b}));
  else if (node->step_count < MAX_STEPS) node->steps[node->step_count++] = step;
  else return false;
  return true;
}

Broadcast broadcast_of(const Tensor *operand, const Tensor *result) {
  if (same_shape(operand, result)) return PER_ELEMENT;
  if (!is_image(result)) return OTHER_BROADCAST;
  if (side_from_end(operand, 1) == 1 && side_from_end(operand, 2) == 1) return PER_CHANNEL;
  const bool has_its_pixels = is_image(operand) && !memcmp(operand->dims, result->dims, 3 * sizeof(int));
  return has_its_pixels ? PER_PIXEL : OTHER_BROADCAST;
}

size_t element_count(const Tensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++) count *= (size_t)tensor->dims[axis];
  return count;
}

bool same_shape(const Tensor *a, const Tensor *b) {
  return a->rank == b->rank && !memcmp(a->dims, b->dims, a->rank * sizeof(int));
}

bool same_sides(const Tensor *a, const Tensor *b) {
  for (int axis = 0; axis < MAX_RANK; axis++)
    if (side_from_end(a, axis) != side_from_end(b, axis)) return false;
  return true;
}

bool is_image(const Tensor *tensor) {
  if (tensor->rank != IMAGE_RANK || (tensor->type != TYPE_FLOAT32 && tensor->type != TYPE_INT8)) return false;
  return max_int(tensor->dims[1], max_int(tensor->dims[2], tensor->dims[3])) <= LONGEST_SIDE;
}
