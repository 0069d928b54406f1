// The ways to cut a layer into patches, tiles and blocks of channels.
#pragma once

#include "graph/layer.h"
#include "variant.h"

// The rows or the columns of a panel. With a stride or a dilation they are not in the image's order: for each tap,
// neighbouring outputs read neighbouring slots.
typedef struct {
  uint8_t count, tap_starts[MAX_SIDE];
} PanelAxis;

// Where a tile's inputs lie in the panel, in vectors from the start of a unit.
typedef struct {
  PanelAxis rows, columns;
  int planes, planes_start, plane_length;  // each of the layer's planes is there once for each channel of the quad
  int unit_length;
} PanelShape;

typedef struct {
  Layout input, output, result;  // `output` is before pooling, and is the layout of the steps' operands
  const Tile *tile;              // null, like the rest, unless the layer is a convolution
  PanelShape panel;
  int tiles_down, tiles_across;
  double whole_tiles;  // how many they are worth, where the last ones are smaller
  int blocks, block_units;
  double cost;
} Tiling;

// A layer, with what it takes to price it.
typedef struct {
  const Variant *variant;
  const Layer *layer;
  const Statistics *statistics;
} Problem;

enum { MAX_LAYOUTS = 21, MAX_TILINGS = 256 };

// The output's layouts that are worth pricing. Returns how many there are, which is at least one.
int list_layouts(const Variant *variant, const Layer *layer, bool is_one_patch_high, Layout layouts[MAX_LAYOUTS]);

// With the input's and the result's layouts that go with this one, and no more.
Tiling layouts_around(const Layer *layer, Layout output);

// Of a convolution. Returns how many there are, which is at least one.
int list_tilings(const Problem *problem, Layout output, Tiling tilings[MAX_TILINGS]);
Tiling cheapest_tiling(const Problem *problem, Layout output);

// A tile of this size that can read the same panel and packed weights, or null. It serves where the patch ends.
const Tile *smaller_tile(const Variant *variant, const Tile *tile, int height, int width);

// Into about this many, or more if the panel would be too large.
void cut_blocks(const Problem *problem, Tiling *tiling, int blocks);

// `lines` may be null. Otherwise it gets the line in each slot, counted from the tile's first.
PanelAxis panel_axis(int outputs, int size, int stride, int dilation, int *lines);

static inline int panel_slot(const PanelShape *panel, int y, int x) {
  return panel->rows.tap_starts[y] * panel->columns.count + panel->columns.tap_starts[x];
}

static inline int plane_slot(const PanelShape *panel, int plane, int channel_in_quad) {
  return panel->planes_start + (plane * QUAD + channel_in_quad) * panel->plane_length;
}

// Whether a depthwise layer has a kernel that goes by strips.
static inline bool suits_strips(const Layer *layer) {
  const Slide slide = layer->slide;
  if (layer->operation != OP_depthwise) return false;
  if (is_int8(layer)) return true;
  if (slide.width % 2 == 0 || slide.width == 1) return false;
  return slide.stride_x == 1 || (slide.stride_x == 2 && slide.dilation_x == 1 && slide.width <= 5);
}

static inline int longest_strip(const Layer *layer) {
  return is_int8(layer) ? (MAX_INT8_STRIP_INPUTS - layer->slide.width) / layer->slide.stride_x + 1 : MAX_STRIP;
}

// An int8 depthwise layer does two rows at a time where they share all but one of their lines.
static inline bool pairs_rows(const Layer *layer) {
  return layer->operation == OP_depthwise && is_int8(layer) && layer->slide.stride_y == 1 &&
         layer->slide.dilation_y == 1;
}

static inline int line_groups(const Layer *layer, int lines) {
  return divide_up(layer->slide.height + pairs_rows(layer), lines);
}

// A strip of floats that the image's right edge runs through must mask each input. This is where to cut a row of the
// patch so that none does, or zero if there is no such edge or the cut would take another strip.
static inline int edge_to_cut_at(const Layer *layer, int patch_width) {
  const int edge = layer->slide.dilation_x == 1 && !is_int8(layer) ? layer->output.width % patch_width : 0;
  const int strips = divide_up(edge, MAX_STRIP) + divide_up(patch_width - edge, MAX_STRIP);
  return strips > divide_up(patch_width, MAX_STRIP) ? 0 : edge;
}
