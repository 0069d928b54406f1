// LiteRT's graph, read into the few kinds of operation that the delegate knows.
#pragma once

#include "graph/statistics.h"
#include "litert.h"

typedef enum {
  OP_UNSUPPORTED,
  OP_CONV,
  OP_DEPTHWISE,
  OP_MAX_POOL,
  OP_ADD,
  OP_CLAMP,
  OP_PAD,
  OP_DENSIFY,
  OP_MATRIX,
  OP_LOOKUP,
  // The rest have kernels only on a GPU.
  OP_AVERAGE_POOL,
  OP_MEAN,
  OP_RESHAPE
} OpKind;

typedef struct Op Op;
struct Op {
  OpKind kind;
  int node;
  int inputs[2];  // activations only, but for a DENSIFY's; the second is an ADD's
  int output;
  Layer layer;  // what it computes by itself; a PAD uses only the padding
  bool has_own_padding;
  Weights weights;
  Statistics statistics;
  Op *densify;
  int batch;     // of a matrix product or a lookup
  float factor;  // that a mean multiplies its sum by

  bool is_claimed;
  const char *reason;  // why not
};

typedef struct {
  Op *producer;
  Op *last_reader;
  int reads;
} TensorUse;

typedef struct {
  LiteContext *context;
  Op *ops;  // in execution order
  int op_count;
  TensorUse *uses;
  bool is_for_gpu;
} Graph;

// False if memory runs out or LiteRT fails. Free the graph either way.
bool read_graph(LiteContext *context, bool is_for_gpu, Graph *graph);
void free_graph(Graph *graph);

// `nodes` has room for every op.
void list_claimed(const Graph *graph, LiteInts *nodes);

static inline bool is_matrix_op(const Op *op) { return op->kind == OP_MATRIX || op->kind == OP_LOOKUP; }

static inline Op *producer(const Graph *graph, int tensor) { return graph->uses[tensor].producer; }

// The one operation that reads the tensor, once; otherwise null. The tensor may still be an output of the model.
static inline Op *sole_reader(const Graph *graph, int tensor) {
  return graph->uses[tensor].reads == 1 ? graph->uses[tensor].last_reader : NULL;
}

// The PAD that this convolution or pool could do as it goes, or null.
Op *foldable_pad(const Graph *graph, const Op *op);

// Claims the op's DENSIFY, if it has one, once every op that reads it is claimed.
void claim_densify(const Graph *graph, const Op *reader);

// The op's layer with that PAD, which may be null, folded in.
Layer padded_layer(const Op *op, const Op *pad);
