// Merges a partition's nodes into layers, each of which reads and writes memory once.
#pragma once

#include "graph.h"

typedef struct {
  const Op *op;  // a convolution, max-pool, add or clamp
  int input, addend, output;
  union {
    Conv conv;
    Pool pool;
    Range range;
  };
} Layer;

// Fills `layers` in execution order and returns how many there are. For each op of the partition,
// `hosts` (indexed like graph->ops, and zeroed) gets the op of the layer that does its work.
int fuse_layers(const Graph *graph, const LitePartition *partition, Layer *layers, const Op **hosts);
