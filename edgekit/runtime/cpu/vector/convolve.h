// A convolution's tiles, each through every block of channels, for one group of filters.
#pragma once

#include "accumulate.h"
#include "panel.h"

// A direct tile runs on over the ends of rows, so its `top` is zero and its `left` is a position. One that is smaller
// than the layer's own reads the far corner of that one's panel.
static void run_tile(const PackedLayer *packed, const Operands *operands, const Tile *tile, int top, int left,
                     int group, Vector *panel) {
  const Layer *layer = &packed->layer;
  const Tiling *tiling = &packed->tiling;
  const bool is_direct = tile->loop == LOOP_DIRECT;
  const size_t position = (size_t)top * tiling->output.patch_width + left;
  const int shrink = layer->pools, above = tiling->tile->height - tile->height,
            before = tiling->tile->width - tile->width;
  const View result = moved(operands->output, (size_t)(top >> shrink) * tiling->result.patch_width + (left >> shrink));
  Pass pass = {
      .source = (const char *)(panel + (is_direct ? 0 : above * tiling->panel.columns.count + before)),
      .source_step = is_direct ? operands->input.plane : tiling->panel.columns.count,
      .sums = panel + panel_vectors(tiling),
#if IS_INT8
      .staging = {packed, packed->quick_factors, panel + panel_vectors(tiling) + running_sums(packed),
                  requantiser_of(layer), !packed->is_exact && !layer->pools},
#else
      .pools = layer->pools,
      .filters = layer->output.channels,
      .result = result,
      .residual = layer->adds ? moved(operands->steps[layer->residual_step], position) : (View){0},
      .row_step = tiling->output.patch_width,
      .before_add = to_bounds(layer->before_add),
      .last = to_bounds(last_range(layer)),
      .epilogue = epilogue_of(packed, operands),
      .position = position,
#endif
  };
  Prefetches prefetches;
  pass.prefetches = &prefetches;
  for (int block = 0; block < tiling->blocks; block++) {
    const int first = block * tiling->block_units;
    const int units = min_int(tiling->block_units, unit_count(layer->input.channels, IS_INT8) - first);
    const View input = {(char *)plane_of(operands->input, first), operands->input.plane};
    if (is_direct) pass.source = moved(input, position).data;
    else fill_panel(packed, top - above, left - before, input, units, panel);

    pass.packed_weights = packed->packed_weights[group * tiling->blocks + block];
    pass.starts = block == 0;
    plan_prefetches(packed, operands, (Rectangle){top, left, tile->height, tile->width}, block,
                    pass.packed_weights.rows, &prefetches);
    pass.ends = block == tiling->blocks - 1;
    tile->accumulate(&pass);
  }
#if IS_INT8
  end_tile(&pass.staging, operands, tile, packed->group_starts[group] / QUAD, packed->group_starts[group + 1] / QUAD,
           position, result);
#endif
}

// One of `count` direct tiles that share the positions from `start` on evenly.
INLINE void run_share(const PackedLayer *packed, const Operands *operands, int start, int positions, int number,
                      int count, int group, void *scratch) {
  const int first = share_start(positions, number, count), end = share_start(positions, number + 1, count);
  run_tile(packed, operands, packed->tiles[0][end - first - 1], 0, start + first, group, scratch);
}

// A tile that would overhang the patch gives way to a smaller one. If the variant has none, it moves back, and does
// some outputs again.
INLINE void run_panel(const PackedLayer *packed, const Operands *operands, int top, int left, int group,
                      void *scratch) {
  const Tile *own = packed->tiling.tile;
  const Layout patch = packed->tiling.output;
  const int rows = min_int(own->height, patch.patch_height - top) - 1;
  const int columns = min_int(own->width, patch.patch_width - left) - 1;
  const Tile *tile = packed->tiles[rows][columns] ?: packed->tiles[rows][own->width - 1] ?: packed->tiles[own->height - 1][columns] ?: own;
  run_tile(packed, operands, tile, min_int(top, patch.patch_height - tile->height),
           min_int(left, patch.patch_width - tile->width), group, scratch);
}

static void convolve(const PackedLayer *packed, const Operands *operands, int task, void *scratch) {
  const Tiling *tiling = &packed->tiling;
  const Tile *tile = tiling->tile;
  const Layout output = tiling->output;
  const int group = task % packed->groups, number = task / packed->groups;
  if (tile->loop == LOOP_DIRECT)
    run_share(packed, operands, 0, (int)patch_positions(output), number, tiling->tiles_across, group, scratch);
  else
    run_panel(packed, operands, number / tiling->tiles_across * tile->height,
              number % tiling->tiles_across * tile->width, group, scratch);
}

static void convolve_rows(const PackedLayer *packed, const Operands *operands, int first, int end, void *scratch) {
  const Tile *tile = packed->tiling.tile;
  const int width = packed->tiling.output.patch_width;
  if (tile->loop == LOOP_DIRECT) {
    const int positions = (end - first) * width, count = divide_up(positions, tile->width);
    for (int i = 0; i < count; i++) run_share(packed, operands, first * width, positions, i, count, 0, scratch);
    return;
  }
  for (int row = first; row < end; row++)
    for (int i = 0; i < packed->tiling.tiles_across; i++) run_panel(packed, operands, row, i * tile->width, 0, scratch);
}
