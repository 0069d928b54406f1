// One task of a convolution: a tile, through every block of channels, for one group of filters.
#pragma once

#include "accumulate.h"
#include "panel.h"

#if IS_INT8
#include "requantise.h"

// `side` is 2 to pool and otherwise 1. It and `adds` are constants, which takes their tests out of the loops.
INLINE void end_tile(const PackedLayer *packed, int side, bool adds, int group, const Vector *sums,
                     const Vector *residual, Vector *result) {
  const int height = packed->tiling.tile->height, width = packed->tiling.tile->width, cells = height * width;
  const ptrdiff_t step = position_pitch(packed->layer.output.channels, true);
  const ptrdiff_t row_step = packed->tiling.result.patch_width * step;
  const Requantiser requantiser = requantiser_of(&packed->layer);
  const int end = packed->group_starts[group + 1];
  for (int filter = packed->group_starts[group]; filter < end; filter += QUAD) {
    Rescale rescales[QUAD];
    memcpy(rescales, packed->rescales + filter, sizeof rescales);
    for (int y = 0; y < height; y += side) {
      ptrdiff_t to = y / side * row_step + filter / QUAD;
      for (int x = 0; x < width; x += side, to += step) {
        Vector largest[QUAD];
        UNROLLED for (int i = 0; i < QUAD; i++) {
          const Vector *corner = sums + (filter + i) * cells + y * width + x;
          largest[i] = *corner;
          UNROLLED for (int j = 1; j < side * side; j++) largest[i] =
              __builtin_elementwise_max(largest[i], corner[j / side * width + j % side]);
        }
        result[to] = requantise(&requantiser, rescales, largest, adds, adds ? residual[to] : (Vector){0});
      }
    }
  }
}
#endif

static void convolve(const PackedLayer *packed, Tensors tensors, int task) {
  const Layer *layer = &packed->layer;
  const Tiling *tiling = &packed->tiling;
  const Tile *tile = tiling->tile;
  const Layout output = tiling->output;
  const bool is_direct = tile->loop == LOOP_DIRECT;
  const int group = task % packed->groups, number = task / packed->groups, shrink = layer->pools;
  // A last tile that would overhang moves back, and does some outputs again.
  const int top = min_int(number / tiling->tiles_across * tile->height, output.patch_height - tile->height);
  const int left = min_int(number % tiling->tiles_across * tile->width,
                           (is_direct ? patch_positions(output) : output.patch_width) - tile->width);
  const ptrdiff_t input_step = position_pitch(layer->input.channels, IS_INT8);
  const ptrdiff_t step = position_pitch(layer->output.channels, IS_INT8);
  Vector *panel = tensors.scratch;
  Vector *result = (Vector *)tensors.result + ((top >> shrink) * tiling->result.patch_width + (left >> shrink)) * step;
  const Vector *residual =
      layer->adds ? (const Vector *)tensors.residual + (top * output.patch_width + left) * step : NULL;

  Pass pass = {
      .source = (const char *)panel,
      .source_step = is_direct ? input_step : tiling->panel.row_length,
      .sums = panel + panel_vectors(tiling),
#if !IS_INT8
      .pools = layer->pools,
      .result = result,
      .residual = residual,
      .row_step = output.patch_width * step,
      .position_step = step,
      .ahead = (tile->width >> shrink) * step,
      .before_add = to_bounds(layer->before_add),
      .last = to_bounds(last_range(layer)),
#endif
  };
  PanelSource source;
  if (!is_direct) locate_panel(packed, top, left, &source);
  for (int block = 0; block < tiling->blocks; block++) {
    const int first = block * tiling->block_units;
    const int units = min_int(tiling->block_units, unit_count(layer->input.channels, IS_INT8) - first);
    const Vector *input = (const Vector *)tensors.input + first;
    if (is_direct) pass.source = (const char *)(input + left * input_step);
    else fill_panel(packed, &source, (const char *)input, units, panel);
    pass.packed_weights = packed->packed_weights[group * tiling->blocks + block];
    pass.starts = block == 0;
#if !IS_INT8
    pass.ends = block == tiling->blocks - 1;
#endif
    tile->accumulate(&pass);
  }
#if IS_INT8
  if (layer->adds) end_tile(packed, 1, true, group, pass.sums, residual, result);
  else if (layer->pools) end_tile(packed, 2, false, group, pass.sums, NULL, result);
  else end_tile(packed, 1, false, group, pass.sums, NULL, result);
#endif
}
