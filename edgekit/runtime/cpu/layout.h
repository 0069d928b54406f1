// The layout that images keep between layers.
//
// The image is cut into a grid of equal patches, and each vector lane holds one patch. A vector is then
// the same position and channel of every patch, so moving one pixel in any direction is moving by whole
// vectors, however small or odd the image is. The price is the lanes and positions that overhang the
// image; they hold leftovers, which every reader ignores.
//
// Memory order: unit, patch row, patch column, lane. A unit is a channel of floats, or a quad of int8. With a plane
// for each, a range of channels is an image too, so splitting and concatenating them need no copy.
#pragma once

#include "graph/geometry.h"

// A lane shift reads up to one vector before or after a tensor, so buffers leave this much room around each.
enum { MAX_VECTOR_BYTES = 64, CACHE_LINE = 64 };

typedef struct {
  int grid_height, grid_width;  // zero for the channel-last layout, in which tensors come and go
  int patch_height, patch_width;
} Layout;

#define CHANNEL_LAST ((Layout){0})

// One image in memory.
typedef struct {
  char *data;
  ptrdiff_t plane;  // the bytes from one unit to the next
} View;

static inline bool is_patches(Layout layout) { return layout.grid_height > 0; }
static inline size_t patch_positions(Layout layout) { return (size_t)layout.patch_height * layout.patch_width; }

static inline bool same_layout(Layout a, Layout b) {
  return a.grid_height == b.grid_height && a.grid_width == b.grid_width && a.patch_height == b.patch_height &&
         a.patch_width == b.patch_width;
}

static inline int unit_count(int channels, bool as_int8) { return as_int8 ? divide_up(channels, QUAD) : channels; }

// An odd number of cache lines spreads neighbouring planes over all cache sets.
static inline size_t plane_bytes(size_t positions, int vector_bytes) {
  const size_t bytes = positions * vector_bytes;
  return bytes % (2 * CACHE_LINE) ? bytes : bytes + CACHE_LINE;
}
