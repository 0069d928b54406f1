// As much of LiteRT as a delegate sees. Unlike the real one, it checks nothing first, and every list and tensor is an
// allocation of its own, so that the address sanitiser knows its ends.
#pragma once

#include "adapters/litert/plugin.h"

enum { MOST_TENSORS = 64, MOST_NODES = 16, MOST_ALLOCATIONS = 1024 };

typedef struct {
  LiteNode node;
  LiteRegistration registration;
} FakeNode;

typedef struct {
  LiteContext context;
  LiteTensor tensors[MOST_TENSORS];
  FakeNode nodes[MOST_NODES], replacements[MOST_NODES];
  int node_count, replacement_count;
  LitePartition previews[MOST_NODES];
  void *allocations[MOST_ALLOCATIONS];
  int allocation_count;
} Model;

void open_model(Model *model);
void close_model(Model *model);

// Zeros, which last until the model is closed.
void *allocate(Model *model, size_t bytes);
// `values` may be null.
LiteInts *make_ints(Model *model, int count, const int *values);

int add_fake_tensor(Model *model, int type, int rank, const int *dims);
void add_fake_node(Model *model, int builtin_code, LiteInts *inputs, int output, void *options);

// Gives the model to the delegate, and runs what that takes unless it would be slow.
void delegate_and_run(Model *model, LiteDelegate *delegate);
