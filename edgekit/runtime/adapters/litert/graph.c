#include "graph.h"

#include <stdlib.h>

#include "operations.h"

bool read_graph(LiteContext *context, bool is_for_gpu, Graph *graph) {
  LiteInts *order;
  *graph = (Graph){.context = context, .is_for_gpu = is_for_gpu};
  if (context->get_execution_plan(context, &order) != LITERT_OK) return false;
  graph->ops = calloc((size_t)order->size + 1, sizeof(Op));
  graph->uses = calloc(context->tensor_count + 1, sizeof(TensorUse));
  if (!graph->ops || !graph->uses) return false;

  for (; graph->op_count < order->size; graph->op_count++) {
    Op *op = &graph->ops[graph->op_count];
    LiteNode *node;
    LiteRegistration *registration;
    *op = (Op){.node = order->data[graph->op_count], .inputs = {LITERT_NO_TENSOR, LITERT_NO_TENSOR}};
    if (context->get_node(context, op->node, &node, &registration) != LITERT_OK) return false;
    read_op(graph, node, registration->builtin_code, op);
    if (op->kind == OP_CONV && !gather_statistics(&op->weights, op->layer.slide, &op->statistics)) return false;
    for (int i = 0; i < node->inputs->size; i++) {
      if (node->inputs->data[i] == LITERT_NO_TENSOR) continue;
      graph->uses[node->inputs->data[i]].reads++;
      graph->uses[node->inputs->data[i]].last_reader = op;
    }
    for (int i = 0; i < node->outputs->size; i++)
      if (node->outputs->data[i] != LITERT_NO_TENSOR) graph->uses[node->outputs->data[i]].producer = op;
  }
  return true;
}

void free_graph(Graph *graph) {
  free(graph->ops);
  free(graph->uses);
}

void list_claimed(const Graph *graph, LiteInts *nodes) {
  nodes->size = 0;
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++)
    if (op->is_claimed) nodes->data[nodes->size++] = op->node;
}

Op *foldable_pad(const Graph *graph, const Op *op) {
  if (op->kind != OP_CONV && op->kind != OP_DEPTHWISE && op->kind != OP_MAX_POOL) return NULL;
  Op *pad = producer(graph, op->inputs[0]);
  if (!pad || pad->kind != OP_PAD || sole_reader(graph, pad->output) != op) return NULL;
  // A layer has one value for all of its padding. A convolution's is zero, and a pool's own is minus infinity.
  return pad->layer.padding == op->layer.padding || (op->kind == OP_MAX_POOL && !op->has_own_padding) ? pad : NULL;
}

void claim_densify(const Graph *graph, const Op *reader) {
  Op *densify = reader->densify;
  if (!densify) return;
  int claimed_reads = 0;
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++)
    claimed_reads += op->is_claimed && op->densify == densify;
  densify->is_claimed = claimed_reads == graph->uses[densify->output].reads;
  densify->reason = densify->is_claimed ? NULL : "another layer needs these weights dense";
}

Layer padded_layer(const Op *op, const Op *pad) {
  Layer layer = op->layer;
  if (!pad) return layer;
  layer.input = pad->layer.input;
  layer.slide.pad_top += pad->layer.slide.pad_top;
  layer.slide.pad_left += pad->layer.slide.pad_left;
  layer.padding = pad->layer.padding;
  return layer;
}
