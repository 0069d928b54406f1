// What one instance of the delegate holds.
#pragma once

#include <pthread.h>

#include "plugin.h"
#include "planner/arena.h"
#include "graph.h"
#include "planner/options.h"
#include "cpu/workers.h"

typedef struct MatrixLayer MatrixLayer;
typedef struct GpuPartition GpuPartition;

typedef struct {
  LiteDelegate base;
  Options options;
  EdgekitObserver observer;
  Workers *workers;
  pthread_mutex_t building;
  EdgekitGpu gpu;
  char gpu_fallback[EDGEKIT_ERROR_BYTES];
  const LiteContext *gpu_subgraph;  // the last that had layers for the GPU
  // These are set only while LiteRT replaces nodes, which is when it builds the partitions.
  const Graph *graph;
  Arena *arena;
  MatrixLayer *matrix_layer;
  GpuPartition *gpu_partition;
} Delegate;
