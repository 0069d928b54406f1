// Reads LiteRT's nodes into edgekit's graph.
#pragma once

#include "ops/op.h"
#include "tensors.h"

// Each of `nodes` becomes a source, but for those that unpack constants. One that edgekit cannot run has a reason.
// `outputs` are the tensors that others need. False if memory runs out. Free the graph either way.
bool read_graph(Subgraph *subgraph, const LiteInts *nodes, const LiteInts *outputs, bool has_open_sizes, Graph *graph);

// Whether the model leaves its images' sides open, and they still stand at one.
bool has_open_sizes(const Subgraph *subgraph);

// The rest is for the readers of each kind of node.

typedef struct {
  Subgraph *subgraph;
  Graph *graph;
  const HostNode *host;
} Reader;

// It gets a node with its kind, its first input and its first output, and adds that or others to the graph.
// Returns why it cannot, or null.
typedef const char *Read(const Reader *reader, Node node);

Read read_convolution, read_depthwise, read_transposed_convolution, read_pool, read_mean, read_matrix,
    read_matrix_product, read_softmax;
Read read_elementwise, read_quantise;
Read read_concatenation, read_depth_to_space, read_gather, read_pad, read_reshape, read_resize, read_slice, read_split,
    read_transpose;

// Whether read_elementwise knows the operator.
bool is_elementwise(int code);

extern const char NO_OPTIONS[], BAD_ACTIVATION[];

// LiteRT's number of an input, or LITERT_NO_TENSOR.
static inline int host_input(const Reader *reader, int position) {
  return position < reader->host->inputs->size ? reader->host->inputs->data[position] : LITERT_NO_TENSOR;
}

// The graph's tensor for one of LiteRT's, without a constant's values and with them. A missing one is opaque.
int place_tensor(const Reader *reader, int tensor);
int read_tensor(const Reader *reader, int tensor);

// Appends a fused activation to the node's steps, and adds the node.
const char *add_with_activation(const Reader *reader, Node node, int activation);
// In int8, the range becomes one of the output's stored values.
void append_clamp(const Reader *reader, Node *node, Range range);
