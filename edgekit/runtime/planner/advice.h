// What a layer would cost with a given share of zeros, so that `compress` can ask before there is a file.
#pragma once

// A linear layer is a 1x1 convolution over its rows. A depthwise one has as many groups as channels.
typedef struct {
  int height, width;  // of the output
  int channels, filters, groups;
  int kernel_height, kernel_width, stride, dilation;
  int is_int8;
  int has_patterns;  // each 3x3 kernel that stays has four weights
  int block;         // otherwise, weights go in runs of so many channels
  double kept;       // the share of the weights
} EdgekitLayer;

// In the units of cpu/cost.h. edgekit's is infinite for a layer that it does not take.
typedef struct {
  double edgekit, xnnpack;
} EdgekitCosts;

// For this architecture's widest vectors, whatever the CPU has. They need the most zeros to gain.
__attribute__((visibility("default"))) void edgekit_layer_costs(const EdgekitLayer *layer, EdgekitCosts *costs);
