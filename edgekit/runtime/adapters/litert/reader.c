#include "reader.h"

const char NO_OPTIONS[] = "its options are missing";
const char BAD_ACTIVATION[] = "the fused activation is not a ReLU";

static const struct {
  int code;
  OpKind kind;
  Read *read;
} READERS[] = {
    {LITERT_AVERAGE_POOL_2D, OP_average_pool, read_pool},
    {LITERT_BATCH_MATMUL, OP_matrix_product, read_matrix_product},
    {LITERT_CONCATENATION, OP_concatenate, read_concatenation},
    {LITERT_CONV_2D, OP_convolution, read_convolution},
    {LITERT_DEPTH_TO_SPACE, OP_depth_to_space, read_depth_to_space},
    {LITERT_DEPTHWISE_CONV_2D, OP_depthwise, read_depthwise},
    {LITERT_DEQUANTIZE, OP_quantise, read_quantise},
    {LITERT_EMBEDDING_LOOKUP, OP_lookup, read_matrix},
    {LITERT_EXPAND_DIMS, OP_reshape, read_reshape},
    {LITERT_FULLY_CONNECTED, OP_fully_connected, read_matrix},
    {LITERT_GATHER, OP_gather_channels, read_gather},
    {LITERT_MAX_POOL_2D, OP_max_pool, read_pool},
    {LITERT_MEAN, OP_mean, read_mean},
    {LITERT_PAD, OP_pad, read_pad},
    {LITERT_PADV2, OP_pad, read_pad},
    {LITERT_QUANTIZE, OP_quantise, read_quantise},
    {LITERT_RESHAPE, OP_reshape, read_reshape},
    {LITERT_RESIZE_BILINEAR, OP_resize, read_resize},
    {LITERT_RESIZE_NEAREST_NEIGHBOR, OP_resize, read_resize},
    {LITERT_SLICE, OP_slice, read_slice},
    {LITERT_SOFTMAX, OP_softmax, read_softmax},
    {LITERT_SPACE_TO_DEPTH, OP_space_to_depth, read_depth_to_space},
    {LITERT_SPLIT, OP_slice, read_split},
    {LITERT_SPLIT_V, OP_slice, read_split},
    {LITERT_SQUEEZE, OP_reshape, read_reshape},
    {LITERT_STRIDED_SLICE, OP_slice, read_slice},
    {LITERT_SUM, OP_mean, read_mean},
    {LITERT_TRANSPOSE, OP_transpose, read_transpose},
    {LITERT_TRANSPOSE_CONV, OP_transposed_convolution, read_transposed_convolution},
};

// Tensor 0 of each graph is opaque, and stands for those that are missing.
int place_tensor(const Reader *reader, int tensor) {
  if (tensor == LITERT_NO_TENSOR) return 0;
  int *place = &reader->subgraph->places[tensor];
  if (*place == NO_TENSOR)
    *place = add_tensor(reader->graph, describe_tensor(&reader->subgraph->context->tensors[tensor], tensor));
  return *place;
}

int read_tensor(const Reader *reader, int tensor) {
  const int place = place_tensor(reader, tensor);
  Tensor *own = &reader->graph->tensors[place];
  if (own->type == TYPE_OPAQUE || own->constant || !stored_tensor(reader->subgraph, tensor)) return place;
  own->constant = read_constant(reader->subgraph, &reader->graph->pool, tensor);
  return own->constant ? place : 0;
}

void append_clamp(const Reader *reader, Node *node, Range range) {
  const Tensor *output = output_of(reader->graph, node);
  if (output->type == TYPE_INT8)
    range = (Range){quantise(range.low, output->quantisation), quantise(range.high, output->quantisation)};
  const bool clamps_nothing = output->type == TYPE_INT8 && range.low == INT8_MIN && range.high == INT8_MAX;
  if (!clamps_nothing || (node->kind == OP_elementwise && !node->step_count)) append_step(node, clamp_step(range));
}

const char *add_with_activation(const Reader *reader, Node node, int activation) {
  if (activation == LITERT_ACTIVATION_RELU) append_clamp(reader, &node, (Range){0, INFINITY});
  else if (activation == LITERT_ACTIVATION_UNIT) append_clamp(reader, &node, (Range){-1, 1});
  else if (activation == LITERT_ACTIVATION_RELU6) append_clamp(reader, &node, (Range){0, 6});
  else if (activation != LITERT_NO_ACTIVATION) return BAD_ACTIVATION;
  return add_node(reader->graph, node);
}

static const char *read_node(const Reader *reader, Node node) {
  const HostNode *host = reader->host;
  Read *read = is_elementwise(host->code) ? read_elementwise : NULL;
  node.kind = OP_elementwise;
  for (size_t i = 0; i < sizeof READERS / sizeof *READERS; i++)
    if (READERS[i].code == host->code) read = READERS[i].read, node.kind = READERS[i].kind;
  if (!read || !host->inputs->size || !host->outputs->size || (host->outputs->size > 1 && read != read_split))
    return "edgekit has no kernel for this operation";
  if (host->position > reader->subgraph->first_dynamic)
    return "it comes after a tensor whose size is known only when the model runs";
  node.inputs[0] = read_tensor(reader, host_input(reader, 0));
  node.input_count = 1;
  node.output = place_tensor(reader, host->outputs->data[0]);
  return read(reader, node);
}

// It stands in the graph only to show what the host reads and writes between edgekit's nodes.
static void add_unsupported(const Reader *reader, Node node) {
  const HostNode *host = reader->host;
  Graph *graph = reader->graph;
  for (int i = 0; i < host->inputs->size; i++)
    node.inputs[node.input_count++] = place_tensor(reader, host_input(reader, i));
  for (int i = 0; i < max_int(1, host->outputs->size); i++, node.input_count = 0) {
    node.output = place_tensor(reader, i < host->outputs->size ? host->outputs->data[i] : LITERT_NO_TENSOR);
    graph->nodes[graph->node_count++] = node;
  }
}

// Nodes come in an order in which they can run, so in a sound file nothing has met their outputs before.
static bool has_new_outputs(const Reader *reader) {
  const HostNode *host = reader->host;
  for (int i = 0; i < host->outputs->size; i++) {
    const int tensor = host->outputs->data[i];
    if (tensor == LITERT_NO_TENSOR || reader->subgraph->places[tensor] != NO_TENSOR ||
        stored_tensor(reader->subgraph, tensor) || lite_ints_contain(host->inputs, tensor))
      return false;
  }
  return true;
}

static bool read_source(const Reader *reader, int number) {
  Graph *graph = reader->graph;
  const int source = graph->source_count++, first_node = graph->node_count;
  const Node blank = {.source = source,
                      POOL_ARRAY(&graph->pool, int, reader->host->inputs->size),
                      .slide = ONE_PIXEL,
                      .statistics = reader->host->statistics,
                      .factor = 1};
  if (!blank.inputs) return false;
  const char *reason = has_new_outputs(reader) ? read_node(reader, blank) : "its output is also another tensor";
  graph->sources[source] = (Source){number, source, reason};
  if (reason) graph->node_count = first_node, add_unsupported(reader, blank);
  return reason != OUT_OF_MEMORY;
}

bool read_graph(Subgraph *subgraph, const LiteInts *nodes, const LiteInts *outputs, bool has_open_sizes, Graph *graph) {
  int most_nodes = 0, most_tensors = 1;
  for (int i = 0; i < nodes->size; i++) {
    const HostNode *host = &subgraph->nodes[nodes->data[i]];
    most_nodes += max_int(1, host->outputs->size) + MOST_LOWERED_NODES;
    most_tensors += host->inputs->size + host->outputs->size + MOST_LOWERED_TENSORS;
  }
  if (!open_graph(graph, nodes->size, most_nodes, most_tensors)) return false;
  graph->has_open_sizes = has_open_sizes;
  add_tensor(graph, (Tensor){NO_TENSOR});
  bool is_read = true;
  for (int i = 0; is_read && i < nodes->size; i++) {
    const Reader reader = {subgraph, graph, &subgraph->nodes[nodes->data[i]]};
    is_read = unpacks_constant(subgraph, reader.host) || read_source(&reader, nodes->data[i]);
  }
  for (int i = 0; i < outputs->size; i++)
    if (subgraph->places[outputs->data[i]] != NO_TENSOR)
      graph->tensors[subgraph->places[outputs->data[i]]].is_output = true;
  for (int i = 0; i < graph->tensor_count; i++)
    if (graph->tensors[i].id != NO_TENSOR) subgraph->places[graph->tensors[i].id] = NO_TENSOR;
  if (is_read) index_graph(graph);
  return is_read;
}

bool has_open_sizes(const Subgraph *subgraph) {
  for (int i = 0; i < subgraph->tensor_count; i++) {
    const LiteInts *dims = subgraph->context->tensors[i].dims,
                   *signature = subgraph->context->tensors[i].dims_signature;
    if (dims && signature && dims->size == IMAGE_RANK && signature->size == IMAGE_RANK && signature->data[2] < 0 &&
        dims->data[2] == 1 && subgraph->producers[i] == NO_NODE)
      return true;
  }
  return false;
}
