// The part of a node that a sliding-window kernel does before its sums leave the registers. On a CPU, any further
// steps follow while the results are in L1. An int8 layer has no addition.
#pragma once

#include "graph.h"

// pool(clamp(clamp(operation(input), before_add) + residual, after_add))
typedef struct {
  OpKind operation;      // an element-wise node is a max-pool of one pixel
  Extent input, output;  // the output before pooling, which is also the residual's extent
  Slide slide;
  float padding;
  Range before_add, after_add;
  bool adds, pools;
  int residual_step;  // if it adds
  int step_count;     // how many of the node's first steps these are
  struct {
    Quantisation input, result;
  } quantisation;
} Layer;

// Of a node that reads an image or a vector. Unless `may_add`, it has at most a clamp.
Layer layer_of(const Graph *graph, const Node *node, bool may_add);

static inline bool is_int8(const Layer *layer) { return layer->quantisation.input.scale > 0; }

// The one clamp that is left when there is no addition between the two.
static inline Range last_range(const Layer *layer) {
  return layer->adds ? layer->after_add : chain_ranges(layer->before_add, layer->after_add);
}

static inline Extent result_extent(const Layer *layer) {
  const int shrink = layer->pools ? 2 : 1;
  return (Extent){layer->output.height / shrink, layer->output.width / shrink, layer->output.channels};
}

// Whether each output pixel comes from the input pixel in its place.
static inline bool is_pointwise(const Layer *layer) {
  const Slide slide = layer->slide;
  return tap_count(slide) == 1 && slide.stride_y == 1 && slide.stride_x == 1 && !layer->pools &&
         layer->input.height == layer->output.height && layer->input.width == layer->output.width && !slide.pad_top &&
         !slide.pad_left;
}
