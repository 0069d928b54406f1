// The ways to cut a layer into patches, tiles and blocks of channels.
#pragma once

#include "graph/statistics.h"
#include "variant.h"

// Where a tile's inputs lie in the panel, in vectors from the start of a unit. A strided layer's rows and columns
// are dealt into one array per phase, so that neighbouring outputs still read neighbouring vectors.
typedef struct {
  int rows, columns;  // the input positions that a tile spans
  int row_length;
  int phase_starts[MAX_STRIDE][MAX_STRIDE];
  int planes, planes_start, plane_length;  // each of the layer's planes is there once for each channel of the quad
  int unit_length;
} PanelShape;

typedef struct {
  Layout input, output, result;  // `output` is before pooling, and is the residual's layout
  const Tile *tile;              // null, like the rest, unless the layer is a CONVOLUTION
  PanelShape panel;
  int tiles_down, tiles_across;
  int blocks, block_units;
  double cost;
} Tiling;

// A layer, with what it takes to price it.
typedef struct {
  const Variant *variant;
  const Layer *layer;
  const Statistics *statistics;
} Problem;

enum { GRID_COUNT = 7, MAX_TILINGS = 256 };

// The output's layout with the smallest patches on one of the grids. CHANNEL_LAST if it has too many lanes.
Layout layout_on_grid(const Problem *problem, int grid);

// The output's layout that goes with this one of the input, or with the residual's; CHANNEL_LAST if none does.
Layout layout_after(const Problem *problem, Layout input);
Layout layout_like(const Problem *problem, Layout residual);

// Returns how many there are, which is at least one.
int list_tilings(const Problem *problem, Layout output, Tiling tilings[MAX_TILINGS]);
Tiling cheapest_tiling(const Problem *problem, Layout output);

// Into about this many, or more if the panel would be too large.
void cut_blocks(const Problem *problem, Tiling *tiling, int blocks);

static inline int panel_slot(const PanelShape *panel, Slide slide, int y, int x) {
  return panel->phase_starts[y % slide.stride_y][x % slide.stride_x] + y / slide.stride_y * panel->row_length +
         x / slide.stride_x;
}

static inline int plane_slot(const PanelShape *panel, int plane, int channel_in_quad) {
  return panel->planes_start + (plane * QUAD + channel_in_quad) * panel->plane_length;
}
