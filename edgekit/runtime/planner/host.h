// All that a backend and the host's adapter say to each other, beside the graph.
#pragma once

#include "tuning.h"

// Times that are no node's. Waiting is what is left of a GPU's run, transfers included, when its kernels are taken off.
enum { LAYOUT_CHANGE = -1, WAITING = -2 };

// Tensors and nodes go by the host's numbers.
typedef struct {
  void *data;
  void *(*locate)(void *data, int tensor);
  // Leave this null, and no clock is read.
  void (*timed)(void *data, int node, double milliseconds);
} Host;

// The kernel that does a source's work. The labels are as in a tuning file, or empty.
typedef struct {
  const char *kernel;
  Label key, tiling;
} Placed;
