// What one instance of the delegate holds.
#pragma once

#include <pthread.h>

#include "../edgekit.h"
#include "arena.h"
#include "graph.h"
#include "options.h"
#include "workers.h"

typedef struct MatrixLayer MatrixLayer;

typedef struct {
  LiteDelegate base;
  Options options;
  EdgekitObserver observer;
  Workers *workers;
  pthread_mutex_t building;
  // These are set only while LiteRT replaces nodes, which is when it builds the partitions.
  const Graph *graph;
  Arena *arena;
  MatrixLayer *matrix_layer;
} Delegate;
