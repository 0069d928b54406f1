// A layer made ready to run: its weights in the order in which they are used.
#pragma once

#include "rescale.h"
#include "tiling.h"

struct PackedLayer {
  Layer layer;
  Tiling tiling;
  Planes planes;
  Rescale *rescales;  // by filter, in int8
  // A channelwise layer's weights go by fours of channels: their biases, and then each tap.
  void *weights;
  uint16_t *codes;
  int groups;
  int *group_starts;  // group g has the filters from group_starts[g] up to group_starts[g + 1], in whole quads
  PackedWeights *packed_weights;  // by group, then block
};

// Null if memory runs out.
PackedLayer *pack_layer(const Problem *problem, const Tiling *tiling, const Weights *weights, int threads);
void free_packed_layer(PackedLayer *packed);

// A convolution's task is one tile of one group.
static inline int packed_tasks(const PackedLayer *packed) {
  const Tiling *tiling = &packed->tiling;
  return tiling->tile ? tiling->tiles_down * tiling->tiles_across * packed->groups : tiling->output.patch_height;
}

static inline size_t panel_vectors(const Tiling *tiling) {
  return tiling->tile->loop == LOOP_DIRECT ? 0 : (size_t)tiling->block_units * tiling->panel.unit_length;
}

// Each thread needs room for the panel, and then for every filter's running sums.
static inline size_t scratch_vectors(const PackedLayer *packed) {
  const Tiling *tiling = &packed->tiling;
  if (!tiling->tile) return 0;
  const size_t filters = tiling->blocks > 1 || packed->rescales ? round_up(packed->layer.output.channels, QUAD) : 0;
  return panel_vectors(tiling) + filters * tiling->tile->height * tiling->tile->width;
}
