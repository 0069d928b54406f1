// Makes images of tensors with fewer dimensions, so that a transformer runs on the kernels of a convolutional network:
// its tokens are pixels, its heads rows, and its fully connected layers 1x1 convolutions.
#pragma once

#include "graph/graph.h"

// Takes an indexed graph and leaves one. False if memory runs out.
bool make_images(Graph *graph);
