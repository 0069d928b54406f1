// PCONV's second pass, filter kernel reorder: lays the weights out in the order in which they are used.
//
// Filters are cut into groups of equal work, one per thread where a layer has too few tiles to share
// out. Within a block of channels, a filter's kernels are sorted by form, and filters by how many they
// have of each, so that loops run the same number of times again and again and their ends are predicted.
#pragma once

#include "tiling.h"

struct PackedConv {
  Conv conv;
  Tiling tiling;
  int tiles_down, tiles_across, blocks, groups;
  int *group_starts;  // group g has the filters from group_starts[g] up to group_starts[g + 1]
  Stream *streams;    // by group, then block
  uint16_t *codes;
  float *weights;
  float *bias;
};

// Null if memory runs out.
PackedConv *pack_conv(const Conv *conv, const Tiling *tiling, const Filters *filters, int threads);
void free_packed_conv(PackedConv *packed);

// A task is one tile of one group.
static inline int packed_tasks(const PackedConv *packed) {
  return packed->tiles_down * packed->tiles_across * packed->groups;
}

static inline size_t window_floats(const Tiling *tiling) {
  return (size_t)tiling->block_channels * tiling->window.vectors_per_channel * tiling->input.lanes;
}

// Each thread needs room for the window, and then for every filter's running sums.
static inline size_t scratch_floats(const PackedConv *packed) {
  const Tiling *tiling = &packed->tiling;
  return window_floats(tiling) +
         (size_t)packed->conv.output.channels * tiling->tile->height * tiling->tile->width * tiling->input.lanes;
}
