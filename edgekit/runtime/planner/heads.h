// Finds where attention splits its tokens into heads and merges them again. Files spell both in reshapes, transposes
// and slices, which would each copy a channel-last tensor. In patches either is one copy of whole rows.
#pragma once

#include "graph/graph.h"

// Takes an indexed graph of images (images.h) and leaves one.
void find_heads(Graph *graph);
