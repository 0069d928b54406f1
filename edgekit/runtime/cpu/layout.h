// The layout that activations keep between layers.
//
// The image is cut into a grid of equal patches, and each vector lane holds one patch. A vector is then
// the same position and channel of every patch, so moving one pixel in any direction is moving by whole
// vectors, however small or odd the image is. The price is the lanes and positions that overhang the
// image; they hold leftovers, which every reader ignores.
//
// Memory order: patch row, patch column, unit, lane. A unit is a channel of floats, or a quad of int8.
#pragma once

#include "graph/layer.h"

// A lane shift reads up to one vector before or after a tensor, so buffers leave this much room around each.
enum { MAX_VECTOR_BYTES = 64 };

typedef struct {
  int grid_height, grid_width;  // zero for LiteRT's channel-last layout
  int patch_height, patch_width;
} Layout;

#define CHANNEL_LAST ((Layout){0})

static inline bool is_patches(Layout layout) { return layout.grid_height > 0; }
static inline int patch_positions(Layout layout) { return layout.patch_height * layout.patch_width; }

static inline bool same_layout(Layout a, Layout b) {
  return a.grid_height == b.grid_height && a.grid_width == b.grid_width && a.patch_height == b.patch_height &&
         a.patch_width == b.patch_width;
}

static inline int unit_count(int channels, bool as_int8) { return as_int8 ? divide_up(channels, QUAD) : channels; }

// The vectors from one position to the next. Kernels write four channels at a time, and an odd number spreads
// neighbouring positions over all cache sets.
static inline int position_pitch(int channels, bool as_int8) {
  return unit_count(round_up(channels, QUAD), as_int8) | 1;
}
