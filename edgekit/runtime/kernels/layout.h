// The layout that activations keep between convolutions.
//
// The image is cut into a grid of equal patches, and each vector lane holds one patch. A vector is then
// the same position and channel of every patch, so moving one pixel in any direction is moving by whole
// vectors, however small or odd the image is. The price is the lanes and positions that overhang the
// image; they hold leftovers, which every reader ignores.
//
// Memory order: patch row, patch column, channel, lane.
#pragma once

#include "layer.h"

// A lane shift reads up to one vector before or after a tensor, so buffers leave this much room around each.
enum { MAX_LANES = 16 };

typedef struct {
  int lanes;  // a multiple of four, or zero for LiteRT's channel-last layout
  int grid_height, grid_width;
  int patch_height, patch_width;
} Layout;

#define CHANNEL_LAST ((Layout){0})

static inline bool same_layout(Layout a, Layout b) {
  return a.lanes == b.lanes && a.grid_height == b.grid_height && a.grid_width == b.grid_width &&
         a.patch_height == b.patch_height && a.patch_width == b.patch_width;
}

static inline size_t layout_floats(Layout layout, Extent extent) {
  if (!layout.lanes) return extent_size(extent);
  return (size_t)layout.patch_height * layout.patch_width * extent.channels * layout.lanes;
}

// Each converts one row of every patch.
void to_patches_row(Layout layout, Extent extent, const float *channel_last, float *patches, int row);
void from_patches_row(Layout layout, Extent extent, const float *patches, float *channel_last, int row);
