// Where a resized pixel comes from, with TFLite's ways to place the pixels.
#pragma once

#include "graph/graph.h"

// The two inputs that an output lies between.
typedef struct {
  int first, second;
  float share_of_second;
} Between;

// On one axis, which has so many inputs and outputs.
Between locate_resized(Resizing how, int place, int inputs, int outputs);
