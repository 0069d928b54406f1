// What one instance of the delegate holds.
#pragma once

#include <pthread.h>

#include "cpu/workers.h"
#include "planner/options.h"
#include "plugin.h"

typedef struct Subgraph Subgraph;
typedef struct Partition Partition;

typedef struct {
  LiteDelegate base;
  Options options;
  EdgekitObserver observer;
  Workers *workers;
  pthread_mutex_t building;
  EdgekitGpu gpu;
  char gpu_fallback[EDGEKIT_ERROR_BYTES];
  const LiteContext *gpu_subgraph;  // the last that had layers for the GPU
  // These are set only while LiteRT replaces nodes, which is when it makes the partitions.
  Subgraph *subgraph;
  Partition *gpu_partition;
} Delegate;
