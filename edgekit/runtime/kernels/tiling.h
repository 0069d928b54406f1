// Chooses how a convolution is cut into patches, tiles and blocks of channels, by estimated cost.
// Costs count vector multiply-adds, or the time of as many.
#pragma once

#include "layout.h"
#include "variant.h"

// Where a tile's inputs lie in the window. A strided layer's rows and columns are dealt into one plane
// per phase, so that neighbouring outputs still read neighbouring vectors.
typedef struct {
  int rows, columns;  // the input positions that a tile spans
  int row_length;
  int plane_starts[2][2];
  int vectors_per_channel;
} WindowShape;

typedef struct {
  const Tile *tile;
  Layout input, output, result;  // `output` is before pooling, and is the residual's layout
  WindowShape window;
  int block_channels;
  double cost;
} Tiling;

// The layouts that cost nothing, because the tensors are in them already.
typedef struct {
  Layout input, output;
} AtHand;

Tiling choose_tiling(const Variant *variant, const Conv *conv, size_t weight_count, AtHand at_hand);

// Whether the vector kernel should beat a dense one, even with a change of layout before and after.
bool beats_dense(const Variant *variant, const Conv *conv, size_t weight_count);

static inline int window_slot(const WindowShape *window, Slide slide, int y, int x) {
  return window->plane_starts[y % slide.stride_y][x % slide.stride_x] + y / slide.stride_y * window->row_length +
         x / slide.stride_x;
}
