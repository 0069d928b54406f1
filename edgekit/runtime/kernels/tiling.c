#include "tiling.h"

#include "forms.h"

static const double KERNEL_OVERHEAD = 8;     // loading a kernel's weights and offsets, and looping
static const double FILTER_OVERHEAD = 24;    // starting a filter's loops, in each block
static const double SUM_COST = 2;            // fetching and storing one running sum, in each block
static const double WINDOW_COST = 4;         // copying one vector into the window
static const double FINISH_COST = 5;         // bias, activation and store of one output vector
static const double POSITION_OVERHEAD = 30;  // locating one position of a window, in each block
static const double CONVERSION_COST = 1;     // moving one float between channel-last and patches
static const double DENSE_EFFICIENCY = 0.9;  // XNNPACK's share of the core's peak on large layers

static WindowShape window_shape(const Tile *tile, Slide slide) {
  WindowShape window = {
      .rows = (tile->height - 1) * slide.stride_y + slide.height,
      .columns = (tile->width - 1) * slide.stride_x + slide.width,
      .row_length = window_row_length(tile->width),
  };
  for (int y = 0; y < min_int(slide.stride_y, slide.height); y++)
    for (int x = 0; x < min_int(slide.stride_x, slide.width); x++) {
      window.plane_starts[y][x] = window.vectors_per_channel;
      window.vectors_per_channel += divide_up(window.rows - y, slide.stride_y) * window.row_length;
    }
  // An odd length spreads the channels over all cache sets.
  window.vectors_per_channel |= 1;
  return window;
}

static double conversion_cost(Layout from, Layout to, Extent extent) {
  if (same_layout(from, to)) return 0;
  const size_t floats = (from.lanes ? layout_floats(from, extent) : 0) + (to.lanes ? layout_floats(to, extent) : 0);
  return CONVERSION_COST * (double)floats;
}

static Tiling make_tiling(const Variant *variant, const Conv *conv, size_t weight_count, Layout output,
                          const Tile *tile) {
  Tiling tiling = {tile, output, output, output, .window = window_shape(tile, conv->slide)};
  tiling.input.patch_height *= conv->slide.stride_y;
  tiling.input.patch_width *= conv->slide.stride_x;
  if (conv->pools) {
    tiling.result.patch_height /= 2;
    tiling.result.patch_width /= 2;
  }
  const int channels = conv->input.channels, filters = conv->output.channels;
  const int channel_bytes = tiling.window.vectors_per_channel * variant->lanes * (int)sizeof(float);
  const int blocks = divide_up(channels, max_int(1, variant->window_bytes / channel_bytes));
  tiling.block_channels = divide_up(channels, blocks);

  const int cells = tile->height * tile->width;
  const double tile_cost = (double)weight_count / FORM_TAPS * (FORM_TAPS * cells + KERNEL_OVERHEAD) +
                           (double)filters * (blocks * (FILTER_OVERHEAD + SUM_COST * cells) + FINISH_COST * cells) +
                           tiling.window.vectors_per_channel * (WINDOW_COST * channels + POSITION_OVERHEAD * blocks);
  tiling.cost = tile_cost * divide_up(output.patch_height, tile->height) * divide_up(output.patch_width, tile->width);
  return tiling;
}

// The shortest patch side with which `grid` patches cover both the output and the input.
static int patch_side(int output, int input, int stride, int grid, bool pools) {
  const int side = divide_up(max_int(output, divide_up(input, stride)), grid);
  return pools ? side + side % 2 : side;
}

static Layout smallest_layout(const Conv *conv, int lanes, int grid_height, int grid_width) {
  return (Layout){lanes, grid_height, grid_width,
                  patch_side(conv->output.height, conv->input.height, conv->slide.stride_y, grid_height, conv->pools),
                  patch_side(conv->output.width, conv->input.width, conv->slide.stride_x, grid_width, conv->pools)};
}

static void try_layout(const Variant *variant, const Conv *conv, size_t weight_count, AtHand at_hand, Layout output,
                       Tiling *best) {
  if (!output.lanes) return;
  const Layout least = smallest_layout(conv, output.lanes, output.grid_height, output.grid_width);
  if (output.patch_height < least.patch_height || output.patch_width < least.patch_width) return;
  for (const Tile *tile = variant->tiles; tile < variant->tiles + variant->tile_count; tile++) {
    if (conv->pools && (tile->height | tile->width | output.patch_height | output.patch_width) % 2) continue;
    Tiling tiling = make_tiling(variant, conv, weight_count, output, tile);
    tiling.cost += conversion_cost(at_hand.input, tiling.input, conv->input) +
                   conversion_cost(at_hand.output, tiling.output, conv->output);
    if (tiling.cost < best->cost) *best = tiling;
  }
}

Tiling choose_tiling(const Variant *variant, const Conv *conv, size_t weight_count, AtHand at_hand) {
  Tiling best = {.cost = INFINITY};
  Layout inherited = at_hand.input;
  inherited.patch_height /= conv->slide.stride_y;
  inherited.patch_width /= conv->slide.stride_x;
  try_layout(variant, conv, weight_count, at_hand, inherited, &best);
  try_layout(variant, conv, weight_count, at_hand, at_hand.output, &best);
  for (int grid_height = 1; grid_height <= variant->lanes; grid_height++) {
    const Layout layout = smallest_layout(conv, variant->lanes, grid_height, variant->lanes / grid_height);
    try_layout(variant, conv, weight_count, at_hand, layout, &best);
  }
  return best;
}

bool beats_dense(const Variant *variant, const Conv *conv, size_t weight_count) {
  // Dense kernels run their vectors along the filters.
  const double dense_cost = (double)conv->output.height * conv->output.width *
                            divide_up(conv->output.channels, variant->lanes) * conv->input.channels *
                            conv->slide.height * conv->slide.width / DENSE_EFFICIENCY;
  return choose_tiling(variant, conv, weight_count, (AtHand){CHANNEL_LAST, CHANNEL_LAST}).cost < dense_cost;
}
