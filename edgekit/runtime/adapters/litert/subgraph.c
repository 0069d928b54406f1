#include "subgraph.h"

#include <stdlib.h>
#include <string.h>

#include "dynamic.h"

LiteInts *make_list(Pool *pool, int count, const int *values) {
  LiteInts *list = pool_allocate(pool, sizeof *list + count * sizeof(int));
  if (list && values) memcpy(list->data, values, (list->size = count) * sizeof(int));
  return list;
}

// A delegate is not told the model's outputs, but they are those of a partition that has every node.
static bool find_outputs(Subgraph *subgraph) {
  LitePartition *partitions;
  int count = 0;
  LiteContext *context = subgraph->context;
  if (subgraph->order->size && context->preview_partitions(context, subgraph->order, &partitions, &count) != LITERT_OK)
    return false;
  const LiteInts *outputs = count ? partitions[count - 1].outputs : &(LiteInts){0};
  return (subgraph->outputs = make_list(&subgraph->pool, outputs->size, outputs->data));
}

// LiteRT prepares every original node to work out sizes for this delegate, and would refuse a custom op that only a
// later delegate knows, as XNNPACK does MediaPipe's. Such an op keeps the sizes in the file.
static LiteStatus keep_sizes(LiteContext *, LiteNode *) { return LITERT_OK; }

static bool read_nodes(Subgraph *subgraph) {
  LiteContext *context = subgraph->context;
  Pool *pool = &subgraph->pool;
  LiteInts *order;
  if (context->get_execution_plan(context, &order) != LITERT_OK) return false;
  int numbers = 0;
  for (int i = 0; i < order->size; i++) numbers = max_int(numbers, order->data[i] + 1);
  subgraph->order = order = make_list(pool, order->size, order->data);
  subgraph->nodes = POOL_ARRAY(pool, HostNode, numbers);
  subgraph->tensor_count = (int)context->tensor_count;
  subgraph->producers = POOL_ARRAY(pool, int, subgraph->tensor_count);
  subgraph->places = POOL_ARRAY(pool, int, subgraph->tensor_count);
  subgraph->weight_counts = POOL_ARRAY(pool, size_t, subgraph->tensor_count);
  if (!order || !subgraph->weight_counts || !subgraph->nodes || !subgraph->producers || !subgraph->places) return false;
  for (int i = 0; i < subgraph->tensor_count; i++) subgraph->producers[i] = NO_NODE, subgraph->places[i] = NO_TENSOR;
  for (int i = 0; i < order->size; i++) {
    LiteNode *node;
    LiteRegistration *registration;
    if (context->get_node(context, order->data[i], &node, &registration) != LITERT_OK) return false;
    if (registration->builtin_code == LITERT_CUSTOM && !registration->prepare) registration->prepare = keep_sizes;
    subgraph->nodes[order->data[i]] =
        (HostNode){registration->builtin_code, node->inputs, node->outputs, node->options, i};
    for (int j = 0; j < node->outputs->size; j++)
      if (node->outputs->data[j] != LITERT_NO_TENSOR) subgraph->producers[node->outputs->data[j]] = order->data[i];
  }
  return true;
}

Subgraph *open_subgraph(Delegate *delegate, LiteContext *context) {
  Subgraph *subgraph = malloc(sizeof *subgraph);
  if (!subgraph) return NULL;
  *subgraph = (Subgraph){delegate, context, .holders = 1};
  if (read_nodes(subgraph) && find_outputs(subgraph)) {
    subgraph->first_dynamic = first_dynamic_position(subgraph);
    return subgraph;
  }
  release_subgraph(subgraph);
  return NULL;
}

Subgraph *share_subgraph(Subgraph *subgraph) {
  subgraph->holders++;
  return subgraph;
}

void release_subgraph(Subgraph *subgraph) {
  if (!subgraph || --subgraph->holders) return;
  free_arena(&subgraph->arena);
  pool_free(&subgraph->pool);
  free(subgraph);
}

bool unpacks_constant(const Subgraph *subgraph, const HostNode *node) {
  if ((node->code != LITERT_DENSIFY && node->code != LITERT_DEQUANTIZE) || node->inputs->size != 1 ||
      node->outputs->size != 1 || node->inputs->data[0] == LITERT_NO_TENSOR ||
      node->outputs->data[0] == LITERT_NO_TENSOR)
    return false;
  const int source = node->inputs->data[0], producer = subgraph->producers[source];
  const LiteTensor *input = &subgraph->context->tensors[source];
  if (node->code == LITERT_DENSIFY) return input->allocation == LITERT_CONSTANT;
  const bool is_densified = producer != NO_NODE && subgraph->nodes[producer].code == LITERT_DENSIFY &&
                            unpacks_constant(subgraph, &subgraph->nodes[producer]);
  return (input->type == LITERT_FLOAT16 || input->type == LITERT_INT8) &&
         (input->allocation == LITERT_CONSTANT || is_densified);
}

HostNode *unpacker_of(const Subgraph *subgraph, int tensor) {
  if (tensor == LITERT_NO_TENSOR || subgraph->producers[tensor] == NO_NODE) return NULL;
  HostNode *producer = &subgraph->nodes[subgraph->producers[tensor]];
  const bool is_constant = subgraph->context->tensors[tensor].allocation == LITERT_CONSTANT;
  return !is_constant && unpacks_constant(subgraph, producer) ? producer : NULL;
}

const LiteTensor *stored_tensor(const Subgraph *subgraph, int tensor) {
  for (const HostNode *node; (node = unpacker_of(subgraph, tensor));) tensor = node->inputs->data[0];
  if (tensor == LITERT_NO_TENSOR) return NULL;
  const LiteTensor *stored = &subgraph->context->tensors[tensor];
  return stored->allocation == LITERT_CONSTANT ? stored : NULL;
}

LiteInts *list_claimed(Subgraph *subgraph) {
  enum { READ_BY_US = 1, READ_BY_OTHERS = 2 };
  const LiteInts *order = subgraph->order;
  LiteInts *claimed = make_list(&subgraph->pool, order->size, NULL);
  uint8_t *readers = calloc((size_t)subgraph->tensor_count + 1, 1);
  for (int i = 0; readers && i < subgraph->outputs->size; i++) readers[subgraph->outputs->data[i]] = READ_BY_OTHERS;
  for (int i = order->size - 1; readers && i >= 0; i--) {
    HostNode *node = &subgraph->nodes[order->data[i]];
    if (unpacks_constant(subgraph, node)) node->is_claimed = readers[node->outputs->data[0]] == READ_BY_US;
    for (int j = 0; j < node->inputs->size; j++)
      if (node->inputs->data[j] != LITERT_NO_TENSOR)
        readers[node->inputs->data[j]] |= node->is_claimed ? READ_BY_US : READ_BY_OTHERS;
  }
  for (int i = 0; claimed && i < order->size; i++)
    if (subgraph->nodes[order->data[i]].is_claimed) claimed->data[claimed->size++] = order->data[i];
  if (!readers) claimed = NULL;
  free(readers);
  return claimed;
}
