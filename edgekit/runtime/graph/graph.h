// edgekit's own graph. An adapter builds it from the nodes of its host, and nothing behind the adapter knows that host.
#pragma once

#include "ops/table.h"
#include "pool.h"
#include "statistics.h"

enum { MAX_RANK = 6, IMAGE_RANK = 4, MAX_STEPS = 8, TABLE_LENGTH = 256, NO_TENSOR = -1, NO_NODE = -1 };

// Filter numbers are 16 bits wide in packed weights. The other limit keeps every count and index within an int.
enum { LONGEST_SIDE = 65535, MAX_ELEMENTS = 1 << 28 };

// A tensor of another type, or beyond the limits, is opaque: no op takes it.
typedef enum { TYPE_OPAQUE, TYPE_FLOAT32, TYPE_INT8, TYPE_INT32 } ElementType;

typedef struct {
  int id;  // the host's number, or NO_TENSOR for one that a rewrite made
  ElementType type;
  int rank, dims[MAX_RANK];
  Quantisation quantisation;
  bool is_unsigned;  // the host has it as uint8, which is 128 more
  const void *constant;
  bool is_output;  // something outside the graph reads it
  int producer, last_reader, reads;
  void *packed;  // of weights, so that the nodes which read them share one copy
} Tensor;

// How a step's operand lines up with the node's result.
typedef enum { BY_VALUE, PER_CHANNEL, PER_PIXEL, PER_ELEMENT, OTHER_BROADCAST } Broadcast;

// What each value of int8 becomes, from -128 up, and the same in the order that a variant's look-up needs.
typedef struct {
  int8_t values[TABLE_LENGTH];
  uint8_t packed[TABLE_LENGTH];
  bool is_in_order;  // of `packed`, where a variant has two forms
} Table;

// x = function(x, a, b) for each element. The operand, if there is one, takes the place of `a`.
// In int8 the function is of the real values, and its result is rounded. Only a clamp is of stored ones.
typedef struct {
  FunctionId function;
  float a, b;
  Broadcast broadcast;
  int operand;  // unless it goes by value
  Quantisation of_x, of_operand, of_result;
  const Table *table;   // if this is set, it takes the place of the function
  int host_ops;         // that a table stands for
  bool has_hard_swish;  // among those
} Step;

typedef struct {
  bool is_bilinear, aligns_corners, has_half_pixels;
} Resizing;

// output = pool(steps(op(inputs)))
typedef struct {
  OpKind kind;
  int source;
  int *inputs, input_count, output;
  Step steps[MAX_STEPS];
  int step_count;
  bool pools;       // the maximum of each 2x2 square, dropping an odd last row or column
  Extent unpooled;  // if it pools

  // Each op uses those that it needs.
  Slide slide;
  float padding;  // the stored value outside the input
  bool has_own_padding;
  Weights weights;
  int weights_tensor;
  const Statistics *statistics;
  float factor;
  int axis;
  int starts[MAX_RANK], strides[MAX_RANK], permutation[MAX_RANK];
  const int *channels;
  Resizing resizing;
  bool is_transposed;  // the second input of a matrix product
} Node;

// One of the host's nodes. It may have become several of the graph's, or be fused into another.
typedef struct {
  int id;
  int root;            // the source that it is fused into, or itself
  const char *reason;  // why the host keeps it, or null
} Source;

typedef struct {
  Pool pool;
  Node *nodes;  // in execution order
  Tensor *tensors;
  Source *sources;
  int node_count, tensor_count, source_count;
  bool has_open_sizes;  // the images' sides are not known yet, so only the weights mean anything
} Graph;

// With room for this many of each. False if memory runs out. Free the graph either way.
bool open_graph(Graph *graph, int sources, int nodes, int tensors);
void free_graph(Graph *graph);

int add_tensor(Graph *graph, Tensor tensor);

// Drops the nodes that were removed, and finds each tensor's producer and readers.
void index_graph(Graph *graph);

// Takes the node out at the next indexing. `root` does its work from now on.
void remove_node(Graph *graph, Node *node, const Node *root);
int fusion_root(const Graph *graph, int source);

// Neighbouring clamps become one. False if the node has no room for the step.
bool append_step(Node *node, Step step);
Broadcast broadcast_of(const Tensor *operand, const Tensor *result);

static inline Step clamp_step(Range range) { return (Step){FUNCTION_clamp, range.low, range.high}; }
static inline bool has_operand(const Step *step) { return step->broadcast != BY_VALUE; }
static inline bool reads_pixels(const Step *step) { return step->broadcast >= PER_PIXEL; }

static inline Tensor *input_of(const Graph *graph, const Node *node) { return &graph->tensors[node->inputs[0]]; }
static inline Tensor *output_of(const Graph *graph, const Node *node) { return &graph->tensors[node->output]; }
static inline int host_node(const Graph *graph, const Node *node) { return graph->sources[node->source].id; }

static inline Node *producer_of(const Graph *graph, int tensor) {
  return graph->tensors[tensor].producer == NO_NODE ? NULL : &graph->nodes[graph->tensors[tensor].producer];
}

// Whether one node reads the tensor, once, and nothing else does. A fusion may then leave it unwritten.
static inline bool is_private(const Tensor *tensor) { return tensor->reads == 1 && !tensor->is_output; }

// A node reads its inputs, and then its steps' operands. Gives NO_TENSOR for a step that has none.
static inline int read_count(const Node *node) { return node->input_count + node->step_count; }
static inline int tensor_read(const Node *node, int read) {
  if (read < node->input_count) return node->inputs[read];
  const Step *step = &node->steps[read - node->input_count];
  return has_operand(step) ? step->operand : NO_TENSOR;
}

size_t element_count(const Tensor *tensor);
bool same_shape(const Tensor *a, const Tensor *b);
// The same, but for ones in front.
bool same_sides(const Tensor *a, const Tensor *b);

// Batch, height, width and channels, within the limits, of float32 or int8.
bool is_image(const Tensor *tensor);

static inline bool holds_int8(const Tensor *tensor) { return tensor->type == TYPE_INT8; }
static inline size_t element_size(const Tensor *tensor) { return tensor->type == TYPE_INT8 ? 1 : 4; }
static inline Extent extent_of(const Tensor *image) { return (Extent){image->dims[1], image->dims[2], image->dims[3]}; }

// Broadcasting lines shapes up at their ends, and fills them up with ones.
static inline int side_from_end(const Tensor *tensor, int axis) {
  return axis < tensor->rank ? tensor->dims[tensor->rank - 1 - axis] : 1;
}
