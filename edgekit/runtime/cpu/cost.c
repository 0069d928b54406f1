#include "cost.h"

typedef struct {
  double l1_bytes, l2_bytes;
  double load, far_load;  // of a vector: from L1, and what it costs more from L2
  double store;
  double scalar;        // loading an offset or a weight
  double weight_bytes;  // that arrive from memory in the time of one multiply-add
  double loop;          // starting a loop, and sometimes mispredicting its end
} Core;

static const Core WIDE_CORE = {28 << 10, 400 << 10, 1.1, 0.65, 2, 0.6, 8, 12};
static const Core MEDIUM_CORE = {28 << 10, 400 << 10, 1.1, 0.65, 2, 1.0, 4, 24};
static const Core NARROW_CORE = {40 << 10, 160 << 10, 1.0, 1.0, 1.5, 1.0, 4, 16};

static const double POSITION_OVERHEAD = 12;  // locating one position of a panel
static const double REQUANTISE_COST = 4;     // from one vector of sums to bytes
static const double CONVERSION_COST = 16;
static const double DENSE_EFFICIENCY = 0.95;  // XNNPACK's share of the core's peak on large layers
static const double DENSE_TAP_OVERHEAD = 2;   // in channels: it follows a pointer for each tap

static const Core *core_of(const Variant *variant) {
  return variant->vector_bytes == 64 ? &WIDE_CORE : variant->vector_bytes == 32 ? &MEDIUM_CORE : &NARROW_CORE;
}

static double larger(double a, double b) { return a > b ? a : b; }

static double miss_share(double bytes, double cache_bytes) { return larger(0, 1 - cache_bytes / bytes); }

// Arithmetic and loads overlap, though not perfectly.
static double overlapped(double arithmetic, double loads) {
  return larger(arithmetic, loads) + 0.1 * (arithmetic + loads - larger(arithmetic, loads));
}

double convolution_cost(const Problem *problem, const Tiling *tiling) {
  const Core *core = core_of(problem->variant);
  const Statistics *statistics = problem->statistics;
  const Tile *tile = tiling->tile;
  const PanelShape *panel = &tiling->panel;
  const bool is_direct = tile->loop == LOOP_DIRECT, as_int8 = is_int8(problem->layer);
  const int cells = tile->height * tile->width, vector_bytes = problem->variant->vector_bytes;
  const double units = unit_count(problem->layer->input.channels, as_int8);
  const double filters = round_up(problem->layer->output.channels, tile->filters);

  const double copied = is_direct ? 0 : panel->planes_start, gathered = panel->planes * QUAD * cells;
  const double panel_bytes = (is_direct ? cells : copied + gathered) * tiling->block_units * vector_bytes;
  const double far = miss_share(panel_bytes, core->l1_bytes) + 2 * miss_share(panel_bytes, core->l2_bytes);
  const double load = core->load + far * core->far_load;

  const bool has_classes = tile->loop == LOOP_PATTERNS;
  const double entries = has_classes         ? statistics->entries_beside_classes
                         : tile->filters > 1 ? statistics->dense_entries
                                             : statistics->sparse_entries;
  double cost = entries * overlapped(tile->filters * cells * problem->variant->product_cost,
                                     cells * load + (1 + tile->filters) * core->scalar);
  if (has_classes) {
    const double loads = 2 * cells + 1.4 * tile->height + 0.6 * tile->width;
    cost += statistics->classed_kernels * overlapped(CLASS_TAPS * cells, loads * load + 6 * core->scalar);
  }

  const double rows = filters / tile->filters * tiling->blocks, sums = filters * cells;
  const double sums_far = miss_share(sums * vector_bytes + panel_bytes, core->l1_bytes);
  cost += rows * core->loop * (has_classes ? 2.5 : 1);
  cost += sums * (tiling->blocks - 1 + as_int8) * (core->store + sums_far * core->far_load);
  cost += sums * (as_int8 ? REQUANTISE_COST : core->store);
  cost += units * (copied + gathered) * (core->load + core->store + far * core->far_load);
  cost += copied * POSITION_OVERHEAD * tiling->blocks;
  return cost * tiling->tiles_down * tiling->tiles_across;
}

double channelwise_cost(const Problem *problem, Layout output) {
  const Layer *layer = problem->layer;
  const Core *core = core_of(problem->variant);
  const int taps = tap_count(layer->slide);
  const bool keeps_bytes = is_int8(layer) && layer->operation == MAX_POOL && !layer->adds;
  const double per_tap = layer->operation == DEPTHWISE ? 1 + problem->variant->product_cost : 1.5;
  const double ending = is_int8(layer) && !keeps_bytes ? REQUANTISE_COST : core->store;
  const int vectors = unit_count(round_up(layer->output.channels, QUAD), keeps_bytes);
  return patch_positions(output) * (vectors * (per_tap * taps + ending) + taps * POSITION_OVERHEAD);
}

static double vectors_along_channels(const Variant *variant, Extent extent, bool as_bytes) {
  return (double)extent.height * extent.width * divide_up(extent.channels, variant->lanes * (as_bytes ? QUAD : 1));
}

double conversion_cost(const Variant *variant, Extent extent) {
  return CONVERSION_COST * vectors_along_channels(variant, extent, variant->precision == INT8);
}

double dense_cost(const Variant *variant, const Layer *layer) {
  const Core *core = core_of(variant);
  const int taps = tap_count(layer->slide);
  const double vectors = vectors_along_channels(variant, layer->output, is_int8(layer) && layer->operation == MAX_POOL);
  const double ending = is_int8(layer) ? REQUANTISE_COST : core->store;
  if (layer->operation != CONVOLUTION) return vectors * (taps * (layer->operation == DEPTHWISE ? 2 : 1) + ending);
  // Without a dot product, XNNPACK widens its operands once for a whole tile, and gets by with half the instructions.
  const double product = larger(1, variant->product_cost / 2) / dense_advantage(variant) / DENSE_EFFICIENCY;
  const int units = unit_count(layer->input.channels, is_int8(layer));
  const double weight_bytes = (double)taps * units * layer->output.channels * variant->vector_bytes / variant->lanes;
  return larger(vectors * (taps * (units * product + DENSE_TAP_OVERHEAD) + ending), weight_bytes / core->weight_bytes);
}
