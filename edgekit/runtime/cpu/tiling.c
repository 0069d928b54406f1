#include "tiling.h"

#include "cost.h"

static const int GRID_HEIGHTS[] = {1, 2, 3, 4, 5, 8, 16};

// Pricing takes load time, so layouts with this many times the fewest positions are not even priced.
static const double HOPELESS = 1.4;

// The sizes of panel to try, from well inside L1 to half of a large L2.
static const int PANEL_KILOBYTES[] = {12, 24, 48, 96, 192, 384};

// The shortest patch side with which `grid` patches cover both the output and the input.
static int patch_side(int output, int input, int stride, int grid, int multiple) {
  const int side = divide_up(max_int(output, divide_up(input, stride)), grid);
  return round_up(side, multiple);
}

// A later layer with a stride needs patches whose sides it divides, so longer ones than need be may save a conversion.
int list_layouts(const Variant *variant, const Layer *layer, bool is_one_patch_high, Layout layouts[MAX_LAYOUTS]) {
  const Slide slide = layer->slide;
  size_t fewest = SIZE_MAX;
  const int highest = is_one_patch_high ? 1 : variant->lanes;
  int count = 0, kept = 0;
  for (size_t i = 0; i < sizeof GRID_HEIGHTS / sizeof *GRID_HEIGHTS && GRID_HEIGHTS[i] <= highest; i++)
    for (int multiple = layer->pools ? 2 : 1; multiple <= 4; multiple *= 2) {
      const int height = GRID_HEIGHTS[i], width = variant->lanes / height;
      const Layout layout = {height, width,
                             patch_side(layer->output.height, layer->input.height, slide.stride_y, height,
                                        is_one_patch_high ? 1 : multiple),
                             patch_side(layer->output.width, layer->input.width, slide.stride_x, width, multiple)};
      if (!count || !same_layout(layout, layouts[count - 1])) layouts[count++] = layout;
      if (patch_positions(layout) < fewest) fewest = patch_positions(layout);
    }
  for (int i = 0; i < count; i++)
    if ((double)patch_positions(layouts[i]) <= HOPELESS * (double)fewest) layouts[kept++] = layouts[i];
  return kept;
}

Tiling layouts_around(const Layer *layer, Layout output) {
  Tiling tiling = {output, output, output};
  tiling.input.patch_height *= layer->slide.stride_y;
  tiling.input.patch_width *= layer->slide.stride_x;
  tiling.result.patch_height /= layer->pools ? 2 : 1;
  tiling.result.patch_width /= layer->pools ? 2 : 1;
  return tiling;
}

// Taps of one phase of the stride share slots as far as their outputs overlap.
PanelAxis panel_axis(int outputs, int size, int stride, int dilation, int *lines) {
  PanelAxis axis = {0};
  for (int phase = 0; phase < stride; phase++)
    for (int tap = 0, next = 0; tap < size; tap++) {
      if (tap * dilation % stride != phase) continue;
      const int first = tap * dilation / stride;
      next = max_int(next, first);
      axis.tap_starts[tap] = (uint8_t)(axis.count - (next - first));
      for (; next < first + outputs; next++, axis.count++)
        if (lines) lines[axis.count] = next * stride + phase;
    }
  return axis;
}

static PanelShape panel_shape(const Tile *tile, Slide slide, int planes) {
  if (tile->loop == LOOP_DIRECT) return (PanelShape){.unit_length = tile->width};
  PanelShape panel = {
      .rows = panel_axis(tile->height, slide.height, slide.stride_y, slide.dilation_y, NULL),
      .columns = panel_axis(tile->width, slide.width, slide.stride_x, slide.dilation_x, NULL),
      .planes = tile->filters == 1 ? planes : 0,
  };
  panel.planes_start = panel.rows.count * panel.columns.count;
  panel.plane_length = (tile->height - 1) * panel.columns.count + tile->width;
  // An odd length spreads the units over all cache sets.
  panel.unit_length = plane_slot(&panel, panel.planes, 0) | 1;
  return panel;
}

static bool fits(const Problem *problem, const Tile *tile, Layout output) {
  const Layer *layer = problem->layer;
  if (is_pointwise(layer)) return tile->loop == LOOP_DIRECT && (size_t)tile->width <= patch_positions(output);
  if (tile->loop == LOOP_DIRECT || (tile->loop == LOOP_PATTERNS && !problem->statistics->classed_kernels)) return false;
  if (layer->pools && (tile->height | tile->width) % 2) return false;
  return tile->height <= output.patch_height && tile->width <= output.patch_width;
}

static int most_units(const Problem *problem, const Tiling *tiling, int panel_bytes) {
  return max_int(1, panel_bytes / (tiling->panel.unit_length * problem->variant->vector_bytes));
}

void cut_blocks(const Problem *problem, Tiling *tiling, int blocks) {
  const int units = unit_count(problem->layer->input.channels, is_int8(problem->layer));
  tiling->block_units = min_int(divide_up(units, min_int(blocks, units)), most_units(problem, tiling, MAX_PANEL_BYTES));
  tiling->blocks = divide_up(units, tiling->block_units);
  tiling->cost = convolution_cost(problem, tiling);
}

// A loop over patterns has the length of the panel's rows compiled in.
const Tile *smaller_tile(const Variant *variant, const Tile *tile, int height, int width) {
  if (tile->loop == LOOP_PATTERNS && width != tile->width) return NULL;
  for (const Tile *other = variant->tiles; other < variant->tiles + variant->tile_count; other++)
    if (other->loop == tile->loop && other->filters == tile->filters && other->height == height &&
        other->width == width)
      return other;
  return NULL;
}

// A smaller tile takes somewhat longer for each output.
static double count_whole_tiles(const Variant *variant, const Tiling *tiling) {
  static const double SAVED_SHARE = 0.5;
  const Tile *tile = tiling->tile;
  if (tile->loop == LOOP_DIRECT) return tiling->tiles_across;
  const int rows = tiling->output.patch_height % tile->height, columns = tiling->output.patch_width % tile->width;
  double down = tiling->tiles_down, across = tiling->tiles_across;
  if (rows && smaller_tile(variant, tile, rows, tile->width))
    down -= SAVED_SHARE * (tile->height - rows) / tile->height;
  if (columns && smaller_tile(variant, tile, tile->height, columns))
    across -= SAVED_SHARE * (tile->width - columns) / tile->width;
  return down * across;
}

static int list_blockings(const Problem *problem, Tiling tiling, Tiling *tilings) {
  const Tile *tile = tiling.tile;
  const bool is_direct = tile->loop == LOOP_DIRECT;
  tiling.panel = panel_shape(tile, problem->layer->slide, problem->statistics->planes.count);
  tiling.tiles_down = is_direct ? 1 : divide_up(tiling.output.patch_height, tile->height);
  tiling.tiles_across =
      divide_up(is_direct ? (int)patch_positions(tiling.output) : tiling.output.patch_width, tile->width);
  tiling.whole_tiles = count_whole_tiles(problem->variant, &tiling);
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

int list_tilings(const Problem *problem, Layout output, Tiling tilings[MAX_TILINGS]) {
  const Variant *variant = problem->variant;
  Tiling tiling = layouts_around(problem->layer, output);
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
