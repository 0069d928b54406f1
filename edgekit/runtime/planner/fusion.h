// Merges a partition's nodes into layers, each of which reads and writes memory once.
#pragma once

#include "adapters/litert/graph.h"
#include "options.h"

typedef struct {
  const Op *op;  // the first of its ops, but for a PAD or a DENSIFY
  int input, residual, output;
  Layer layer;
} Fused;

// Fills `layers` in execution order and returns how many there are. For each op of the partition,
// `hosts` (indexed like graph->ops, and zeroed) gets the op of the layer that does its work.
int fuse_layers(const Graph *graph, const LitePartition *partition, const Options *options, Fused *layers,
                const Op **hosts);

// Whether a layer that starts with `op` could take over `next`, which reads its output.
bool can_fuse(const Op *op, const Layer *layer, const Op *next);
