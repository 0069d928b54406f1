// A layer made ready to run: its weights in the order in which they are used, and where its inputs are.
#pragma once

#include "lines.h"
#include "rescale.h"
#include "tiling.h"

// Its outputs are a dilation apart. It is linear if, but for half a kernel at each end, its inputs are neighbours in
// memory and need no mask of their own.
typedef struct {
  int first, width;
  bool is_linear;
} Strip;

struct PackedLayer {
  Layer layer;
  Tiling tiling;
  const Step *steps;  // the node's, of which the layer has the first few
  int step_count;
  Lines rows, columns;
  // In int8, by filter. An exact layer rounds as LiteRT's reference does, which matters before an addition: that can
  // magnify one step into several.
  Rescale *rescales;
  void *quick_factors;
  bool is_exact;
  // A depthwise layer's weights go by channel for strips of floats, and otherwise by fours of channels. Biases come
  // before taps.
  void *weights;
  Strip *strips;
  int strip_count, parts;

  // The rest is a convolution's.
  bool has_i8mm;
  Planes planes;
  int panel_rows[MAX_SIDE * MAX_TILE_HEIGHT], panel_columns[MAX_SIDE * MAX_TILE_WIDTH];
  const Tile *tiles[MAX_TILE_HEIGHT][MAX_DIRECT_WIDTH];  // its own and the smaller ones, by height and width from one
  uint16_t *codes;
  int groups;
  int *group_starts;  // group g has the filters from group_starts[g] up to group_starts[g + 1], in whole quads
  PackedWeights *packed_weights;  // by group, then block
};

// `threads` is how many will share a convolution's tasks, and lines.h explains `ring_rows`. Null if memory runs out.
PackedLayer *pack_layer(Pool *pool, const Problem *problem, const Tiling *tiling, const Node *node, int threads,
                        int ring_rows);

static inline size_t panel_vectors(const Tiling *tiling) {
  return tiling->tile->loop == LOOP_DIRECT ? 0 : (size_t)tiling->block_units * tiling->panel.unit_length;
}

static inline size_t running_sums(const PackedLayer *packed) {
  const Tiling *tiling = &packed->tiling;
  return tiling->blocks == 1
             ? 0
             : (size_t)round_up(packed->layer.output.channels, QUAD) * tiling->tile->height * tiling->tile->width;
}

// Each thread of a convolution needs room for the panel, for every filter's sums between blocks, and in int8 for the
// staging area (vector/staging.h).
static inline size_t scratch_vectors(const PackedLayer *packed) {
  const Tile *tile = packed->tiling.tile;
  const size_t quads = packed->rescales ? divide_up(packed->layer.output.channels, QUAD) : 0;
  return panel_vectors(&packed->tiling) + running_sums(packed) + quads * round_up(tile->height * tile->width, QUAD);
}
