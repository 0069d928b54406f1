#include "cost.h"

#include "int8_matrix.h"
#include "matrix.h"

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

static const double POSITION_OVERHEAD = 4;  // locating one position of a panel
static const double REQUANTISE_COST = 3;    // from one vector of sums to bytes
static const double TILE_OVERHEAD = 100, LINE_OVERHEAD = 4;
static const double COPY_COST = 4, CONVERSION_COST = 12;
static const double DENSE_EFFICIENCY = 0.95;  // XNNPACK's share of the core's peak on large layers
static const double DENSE_TAP_OVERHEAD = 2;   // in channels: it follows a pointer for each tap

static const Core *core_of(const Variant *variant) {
  return variant->vector_bytes == 64 ? &WIDE_CORE : variant->vector_bytes == 32 ? &MEDIUM_CORE : &NARROW_CORE;
}

static double miss_share(double bytes, double cache_bytes) { return max_double(0, 1 - cache_bytes / bytes); }

// Arithmetic and loads overlap, though not perfectly.
static double overlapped(double arithmetic, double loads) {
  return max_double(arithmetic, loads) + 0.1 * (arithmetic + loads - max_double(arithmetic, loads));
}

double convolution_cost(const Problem *problem, const Tiling *tiling) {
  const Core *core = core_of(problem->variant);
  const Statistics *statistics = problem->statistics;
  const Tile *tile = tiling->tile;
  const PanelShape *panel = &tiling->panel;
  const bool is_direct = tile->loop == LOOP_DIRECT, as_int8 = is_int8(problem->layer);
  const int vector_bytes = problem->variant->vector_bytes;
  // Direct tiles share the positions out evenly, and others overlap at the end.
  const double cells =
      is_direct ? (double)patch_positions(tiling->output) / tiling->tiles_across : tile->height * tile->width;
  const double units = unit_count(problem->layer->input.channels, as_int8);
  const double filters = round_up(problem->layer->output.channels, tile->filters);

  const double copied = panel->planes_start, gathered = panel->planes * QUAD * cells;
  const double block_bytes = (is_direct ? tile->width : copied + gathered) * tiling->block_units * vector_bytes;
  const double far = miss_share(block_bytes, core->l1_bytes) + 2 * miss_share(block_bytes, core->l2_bytes);
  // A panel is also written, so more of it goes to and fro.
  const double load = core->load + far * core->far_load * (is_direct ? 1 : 1.5);

  const bool has_classes = tile->loop == LOOP_PATTERNS;
  // Where pairs of products saturate, the more filters an entry has, the likelier it is to be split.
  const double splits = problem->variant->pairs_saturate && tile->filters > 1 ? 1.15 : 1;
  const bool has_matrices = as_int8 && tile->filters > 1 && problem->variant->product_cost == 1 &&
                            units * tap_count(problem->layer->slide) >= 32 && has_i8mm();
  const double product = problem->variant->product_cost * (has_matrices ? 0.8 : 1);
  const double entries = has_classes         ? statistics->entries_beside_classes
                         : tile->filters > 1 ? statistics->dense_entries * splits
                                             : statistics->sparse_entries;
  double cost =
      entries * overlapped(tile->filters * cells * product, cells * load + (1 + tile->filters) * core->scalar);
  if (has_classes) {
    const double loads = 2 * cells + 1.4 * tile->height + 0.6 * tile->width;
    cost += statistics->classed_kernels * overlapped(CLASS_TAPS * cells, loads * load + 6 * core->scalar);
  }

  const double rows = filters / tile->filters * tiling->blocks, sums = filters * cells;
  const double sums_far = miss_share(sums * vector_bytes + block_bytes, core->l1_bytes);
  cost += rows * core->loop * (has_classes ? 2.5 : 1);
  cost += sums * (tiling->blocks - 1) * (core->store + sums_far * core->far_load) * (is_direct ? 2 : 1);
  // One filter's sums are requantised four cells at a time.
  const double spare = tile->filters == 1 ? 0.4 * (round_up((int)(cells + 0.5), QUAD) - cells) / cells : 0;
  cost += sums * (as_int8 ? REQUANTISE_COST * (1 + spare) : core->store);
  cost += units * (copied + gathered) * (core->load + core->store + far * core->far_load);
  cost += copied * POSITION_OVERHEAD * tiling->blocks + TILE_OVERHEAD;
  return cost * tiling->whole_tiles;
}

static double strips_cost(const Problem *problem, Layout output) {
  const Core *core = core_of(problem->variant);
  const Slide slide = problem->layer->slide;
  const int phases = min_int(slide.dilation_x, output.patch_width);
  const double strips = phases * divide_up(divide_up(output.patch_width, phases), MAX_STRIP);
  const double width = output.patch_width / strips, inputs = (width - 1) * slide.stride_x + slide.width;
  const bool has_edge =
      problem->layer->output.width % output.patch_width && !edge_to_cut_at(problem->layer, output.patch_width);
  const double masked =
      slide.dilation_x > 1 ? inputs : slide.width - 1 + has_edge * (inputs - slide.width + 1) / strips;
  // Too few sums leave each multiply-add waiting for the one before it.
  const double line =
      overlapped(max_double(width, 4) * slide.width + masked, (inputs + masked + slide.width) * core->load);
  const double strip = slide.height * (line + LINE_OVERHEAD) + width * (core->store + 1) + LINE_OVERHEAD;
  return strip * strips * output.patch_height * problem->layer->output.channels;
}

static double int8_strips_cost(const Problem *problem, Layout output) {
  const Layer *layer = problem->layer;
  const Slide slide = layer->slide;
  const int phases = min_int(slide.dilation_x, output.patch_width),
            groups = line_groups(layer, problem->variant->depthwise_lines);
  const double strips = phases * divide_up(divide_up(output.patch_width, phases), longest_strip(layer));
  const double columns = (output.patch_width - strips) * slide.stride_x + strips * slide.width;
  const double product = problem->variant->pairs_saturate ? 1.1 : problem->variant->product_cost;
  const double band = columns * groups * 2 * QUAD + strips * 10 * LINE_OVERHEAD;
  const double row = output.patch_width * QUAD * (slide.width * groups * product + REQUANTISE_COST);
  const int bands = divide_up(output.patch_height, 1 + pairs_rows(layer));
  return (band * bands + row * output.patch_height) * divide_up(layer->output.channels, QUAD);
}

double channelwise_cost(const Problem *problem, Layout output) {
  const Layer *layer = problem->layer;
  if (suits_strips(layer)) return (is_int8(layer) ? int8_strips_cost : strips_cost)(problem, output);
  const bool keeps_bytes = is_int8(layer) && layer->operation == OP_max_pool;
  const double per_tap = layer->operation == OP_depthwise ? 3 : 2.5;
  const int vectors = round_up(unit_count(layer->output.channels, keeps_bytes), QUAD);
  return (double)patch_positions(output) * vectors *
         (per_tap * tap_count(layer->slide) + core_of(problem->variant)->store);
}

// With zeros at random, each weight may be a quad of its own.
double int8_product_cost(const Weights *weights, int batch) {
  const double quads = all_weights(weights) / QUAD, sparse = 1.2 * SPARSE_COLUMN_COST * (double)weights->count;
  const double most = quads * (part_count(weights) > 1 ? SPARSE_COLUMN_COST : 1);
  return batch * ((sparse < most ? sparse : most) * 0.45 + 4.0 * weights->filters + weights->channels);
}

double sparse_product_cost(const Variant *variant, const Weights *weights, int batch) {
  const bool stays_near = (double)panel_bytes(weights) <= core_of(variant)->l1_bytes;
  const double per_weight = (variant->lanes > 4 ? 1.6 : 2.2) * (stays_near ? 1 : 2);
  // The longest slice may be mostly padding.
  const double padding = SLICE_ROWS * (double)weights->count / weights->filters;
  const double per_panel =
      per_weight * ((double)weights->count + padding) + 4.0 * (weights->filters + weights->channels);
  return divide_up(batch, PANEL_WIDTH) * per_panel + 2.0 * batch * weights->filters;
}

// Without a dot product, XNNPACK widens its operands, and takes two multiply-adds for a quad.
static double host_int8_product(const Variant *variant) {
  return variant->vector_bytes == 32 || (variant->precision == INT8 && variant->product_cost > 1) ? 2.4 : 1;
}

double int8_advantage(const Variant *variant, const Weights *weights) {
  return weights->is_hybrid ? QUAD / host_int8_product(variant) : 1;
}

// With a small batch, the time goes into reading the weights, which the rest of the model has pushed out of L2.
double dense_product_cost(const Variant *variant, const Weights *weights, int batch) {
  const bool as_int8 = has_int8_weights(weights) || weights->is_hybrid;
  const double arithmetic = (double)batch / variant->lanes * (as_int8 ? host_int8_product(variant) : 1);
  return all_weights(weights) / (as_int8 ? QUAD : 1) * max_double(arithmetic, 0.4) + 12.0 * batch * weights->filters;
}

double copy_cost(const Variant *variant, const Tensor *tensor) { return COPY_COST * vector_count(variant, tensor); }

double conversion_cost(const Variant *variant, const Tensor *tensor) {
  const double vectors = vector_count(variant, tensor);
  return CONVERSION_COST * vectors * (1 + miss_share(vectors * variant->vector_bytes, core_of(variant)->l2_bytes));
}

size_t private_cache_bytes(const Variant *variant) { return (size_t)core_of(variant)->l2_bytes; }

double dense_cost(const Variant *variant, const Layer *layer) {
  const Core *core = core_of(variant);
  const int taps = tap_count(layer->slide);
  const int lanes = variant->lanes * (is_int8(layer) && layer->operation == OP_max_pool ? QUAD : 1);
  const double vectors = (double)layer->output.height * layer->output.width * divide_up(layer->output.channels, lanes);
  const double ending = is_int8(layer) ? REQUANTISE_COST : core->store;
  if (layer->operation != OP_convolution) return vectors * (taps * (layer->operation == OP_depthwise ? 2 : 1) + ending);
  const double product =
      (is_int8(layer) ? host_int8_product(variant) : 1) / dense_advantage(variant) / DENSE_EFFICIENCY;
  const int units = unit_count(layer->input.channels, is_int8(layer));
  const double weight_bytes = (double)taps * units * layer->output.channels * variant->vector_bytes / variant->lanes;
  return max_double(vectors * (taps * (units * product + DENSE_TAP_OVERHEAD) + ending),
                    weight_bytes / core->weight_bytes);
}
