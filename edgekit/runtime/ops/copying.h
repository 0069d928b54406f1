// What the ops that only move values have in common.
#pragma once

#include "op.h"

// Elements at any strides, which count in elements.
typedef struct {
  int rank, dims[MAX_RANK];
  ptrdiff_t to[MAX_RANK], from[MAX_RANK];
  size_t element_bytes;
} Box;

// The tensor's shape, with the strides that it has on each side.
Box box_of(const Tensor *tensor);
// Copies one of `tasks` shares of it.
void copy_box(Box box, char *to, const char *from, int task, int tasks);

// The offset of the node's `starts`, in bytes, in a tensor with these strides.
ptrdiff_t start_offset(const Node *node, const Box *box, const ptrdiff_t *strides);

// Whether the node's input and output are images that differ only in their channels.
bool keeps_pixels(const Graph *graph, const Node *node);

// Whether a plane starts at this channel of the node's images.
bool starts_unit(const Graph *graph, const Node *node, int channel);

// For a kernel in patches, by channels that start a unit. One that the planner has given the same memory on both sides
// copies nothing.
void copy_planes(const Kernel *kernel, View to, int first_to, View from, int first_from, int count);
double planes_cost(Kernel *kernel);
bool prepare_one_task(Kernel *kernel, Pool *pool);
