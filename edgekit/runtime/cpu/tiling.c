#include "tiling.h"

#include "cost.h"

static const int GRID_HEIGHTS[GRID_COUNT] = {1, 2, 3, 4, 5, 8, 16};

// The sizes of panel to try, from well inside L1 to half of a large L2.
static const int PANEL_KILOBYTES[] = {12, 24, 48, 96, 192, 384};

// The shortest patch side with which `grid` patches cover both the output and the input.
static int patch_side(int output, int input, int stride, int grid, bool pools) {
  return round_up(divide_up(max_int(output, divide_up(input, stride)), grid), pools ? 2 : 1);
}

static Layout smallest_layout(const Layer *layer, int grid_height, int grid_width) {
  const Slide slide = layer->slide;
  return (Layout){grid_height, grid_width,
                  patch_side(layer->output.height, layer->input.height, slide.stride_y, grid_height, layer->pools),
                  patch_side(layer->output.width, layer->input.width, slide.stride_x, grid_width, layer->pools)};
}

Layout layout_on_grid(const Problem *problem, int grid) {
  const int height = GRID_HEIGHTS[grid], width = problem->variant->lanes / height;
  return width ? smallest_layout(problem->layer, height, width) : CHANNEL_LAST;
}

Layout layout_like(const Problem *problem, Layout residual) {
  if (!is_patches(residual)) return CHANNEL_LAST;
  const Layout least = smallest_layout(problem->layer, residual.grid_height, residual.grid_width);
  const bool covers = residual.patch_height >= least.patch_height && residual.patch_width >= least.patch_width;
  const bool halves = !problem->layer->pools || (residual.patch_height | residual.patch_width) % 2 == 0;
  return covers && halves ? residual : CHANNEL_LAST;
}

Layout layout_after(const Problem *problem, Layout input) {
  const Slide slide = problem->layer->slide;
  if (input.patch_height % slide.stride_y || input.patch_width % slide.stride_x) return CHANNEL_LAST;
  input.patch_height /= slide.stride_y;
  input.patch_width /= slide.stride_x;
  return layout_like(problem, input);
}

static PanelShape panel_shape(const Tile *tile, Slide slide, int planes) {
  if (tile->loop == LOOP_DIRECT) return (PanelShape){.unit_length = 1};
  PanelShape panel = {
      .rows = (tile->height - 1) * slide.stride_y + slide.height,
      .columns = (tile->width - 1) * slide.stride_x + slide.width,
      .planes = tile->filters == 1 ? planes : 0,
  };
  panel.row_length = divide_up(panel.columns, slide.stride_x);
  for (int y = 0; y < min_int(slide.stride_y, slide.height); y++)
    for (int x = 0; x < min_int(slide.stride_x, slide.width); x++) {
      panel.phase_starts[y][x] = panel.planes_start;
      panel.planes_start += divide_up(panel.rows - y, slide.stride_y) * panel.row_length;
    }
  panel.plane_length = (tile->height - 1) * panel.row_length + tile->width;
  // An odd length spreads the units over all cache sets.
  panel.unit_length = plane_slot(&panel, panel.planes, 0) | 1;
  return panel;
}

static bool is_pointwise(const Layer *layer) {
  const Slide slide = layer->slide;
  return tap_count(slide) == 1 && slide.stride_y == 1 && slide.stride_x == 1 && !layer->pools &&
         layer->input.height == layer->output.height && layer->input.width == layer->output.width && !slide.pad_top &&
         !slide.pad_left;
}

static bool fits(const Problem *problem, const Tile *tile, Layout output) {
  const Layer *layer = problem->layer;
  if (tile->loop == LOOP_DIRECT) return is_pointwise(layer) && tile->width <= patch_positions(output);
  if (tile->loop == LOOP_PATTERNS && !problem->statistics->classed_kernels) return false;
  if (layer->pools && (tile->height | tile->width) % 2) return false;
  return tile->height <= output.patch_height && tile->width <= output.patch_width;
}

static int most_units(const Problem *problem, const Tiling *tiling, int panel_bytes) {
  const int unit_length = tiling->tile->loop == LOOP_DIRECT ? tiling->tile->width : tiling->panel.unit_length;
  return max_int(1, panel_bytes / (unit_length * problem->variant->vector_bytes));
}

void cut_blocks(const Problem *problem, Tiling *tiling, int blocks) {
  const int units = unit_count(problem->layer->input.channels, is_int8(problem->layer));
  tiling->block_units = min_int(divide_up(units, min_int(blocks, units)), most_units(problem, tiling, MAX_PANEL_BYTES));
  tiling->blocks = divide_up(units, tiling->block_units);
  tiling->cost = convolution_cost(problem, tiling);
}

static int list_blockings(const Problem *problem, Tiling tiling, Tiling *tilings) {
  const Tile *tile = tiling.tile;
  const bool is_direct = tile->loop == LOOP_DIRECT;
  tiling.panel = panel_shape(tile, problem->layer->slide, problem->statistics->planes.count);
  tiling.tiles_down = is_direct ? 1 : divide_up(tiling.output.patch_height, tile->height);
  tiling.tiles_across = divide_up(is_direct ? patch_positions(tiling.output) : tiling.output.patch_width, tile->width);
  const int units = unit_count(problem->layer->input.channels, is_int8(problem->layer));
  int count = 0;
  for (size_t i = 0; i < sizeof PANEL_KILOBYTES / sizeof *PANEL_KILOBYTES && tiling.blocks != 1; i++) {
    const int blocks = divide_up(units, most_units(problem, &tiling, PANEL_KILOBYTES[i] << 10));
    if (blocks == tiling.blocks) continue;
    cut_blocks(problem, &tiling, blocks);
    tilings[count++] = tiling;
  }
  return count;
}

static Tiling with_layouts(const Layer *layer, Layout output) {
  Tiling tiling = {output, output, output};
  tiling.input.patch_height *= layer->slide.stride_y;
  tiling.input.patch_width *= layer->slide.stride_x;
  tiling.result.patch_height /= layer->pools ? 2 : 1;
  tiling.result.patch_width /= layer->pools ? 2 : 1;
  return tiling;
}

int list_tilings(const Problem *problem, Layout output, Tiling tilings[MAX_TILINGS]) {
  const Variant *variant = problem->variant;
  Tiling tiling = with_layouts(problem->layer, output);
  if (problem->layer->operation != CONVOLUTION) {
    tiling.cost = channelwise_cost(problem, output);
    tilings[0] = tiling;
    return 1;
  }
  const int last_start = MAX_TILINGS - (int)(sizeof PANEL_KILOBYTES / sizeof *PANEL_KILOBYTES);
  int count = 0;
  for (tiling.tile = variant->tiles; tiling.tile < variant->tiles + variant->tile_count; tiling.tile++)
    if (count <= last_start && fits(problem, tiling.tile, output))
      count += list_blockings(problem, tiling, tilings + count);
  return count;
}

Tiling cheapest_tiling(const Problem *problem, Layout output) {
  Tiling tilings[MAX_TILINGS];
  int best = 0;
  for (int i = list_tilings(problem, output, tilings) - 1; i > 0; i--)
    if (tilings[i].cost < tilings[best].cost) best = i;
  return tilings[best];
}
