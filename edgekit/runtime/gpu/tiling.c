#include "tiling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "source.h"

// Arm's guide suggests 64 items to a work-group, and a Mali's warp has up to 16.
enum { USUAL_ITEMS = 64, FEWEST_ITEMS = 32, USUAL_ACROSS = 16, FEWEST_ACROSS = 4, MOST_ACROSS = 64 };
// With more sums than this, in vectors, a Mali has room for only half as many threads.
enum { USUAL_SUMS = 8, MOST_SUMS = 16, MOST_ROWS = 8, MOST_CANDIDATES = 256 };
enum { ITEMS_TO_FILL_UNIT = 512 };
// In multiply-adds of a vector.
static const double LOAD_COST = 2, STORE_COST = 6;
// Of a work-item finding its tile and its filter, which takes a division and several dependent loads.
static const double START_COST = 30;
static const double DENSEST_SPARSE_CONVOLUTION = 0.6, DENSEST_SPARSE_MATRIX = 0.3;

typedef struct {
  GpuTiling tiling;
  double cost;
} Candidate;

static int power_above(int value) { return value > 1 ? 1 << (32 - __builtin_clz(value - 1)) : 1; }
static int octaves(int power, int other) { return __builtin_abs(__builtin_ctz(power) - __builtin_ctz(other)); }
static double density(const Weights *weights) {
  return (double)weights->count / weights->filters / weights->taps / weights->channels;
}

int tile_count(const Layer *layer, GpuTiling tiling) {
  if (tiling.kernel == GPU_MATRIX || tiling.kernel == GPU_SPARSE_MATRIX) return tiling.across;
  return tiles_across(layer) * tiles_down(layer, tiling.rows);
}

void limit_tiling(GpuTiling *tiling, size_t most_items) {
  while ((size_t)tiling->across * tiling->group > most_items && tiling->group > 1) tiling->group /= 2;
  while ((size_t)tiling->across > most_items && tiling->across > 1) tiling->across /= 2;
}

GpuTiling plain_tiling(const Gpu *gpu, GpuKernel kernel, const Layer *layer) {
  GpuTiling tiling = {kernel, 1, MOST_ITEMS_OF_ROW, 1};
  if (kernel != GPU_MATRIX && kernel != GPU_SPARSE_MATRIX) {
    const int widest = max_int(USUAL_ACROSS, USUAL_ITEMS / power_above(layer->output.channels));
    tiling.across = min_int(widest, power_above(tile_count(layer, tiling)));
    tiling.group = USUAL_ITEMS / tiling.across;
  }
  limit_tiling(&tiling, gpu->most_items);
  return tiling;
}

static double taps_cost(Slide slide, uint64_t taps, int rows, int filters) {
  const int weights = __builtin_popcountll(taps) * filters;
  return weights * rows + LOAD_COST * (count_reads(slide, taps, rows) + (double)weights / LANES);
}

// Of one tile, in every unit. `steps` gets the mean length of a sparse kernel's loops.
static double tile_cost(const GpuStep *step, GpuKernel kernel, int rows, double *steps) {
  const Layer *layer = &step->layer;
  const uint64_t all_taps = (1ull << tap_count(layer->slide)) - 1;
  const int filters = layer->output.channels;
  double cost = STORE_COST * rows * filters + START_COST * divide_up(filters, filters_of_unit(kernel)), total_steps = 0,
         runs = 0;
  if (kernel == GPU_DEPTHWISE) cost += filters * taps_cost(layer->slide, all_taps, rows, 1);
  if (kernel == GPU_DENSE)
    cost += taps_cost(layer->slide, all_taps, rows, LANES) * divide_up(filters, LANES) * layer->input.channels;
  for (int loop = 0; kernel == GPU_SPARSE && loop < LOOP_COUNT; loop++) {
    const int taps = step->statistics.loops.taps[loop];
    if (!taps) continue;
    const double each = taps_cost(layer->slide, taps, rows, 1) * (is_column_loop(loop) ? LANES : 1) + LOAD_COST;
    for (int filter = 0; filter < filters; filter++) {
      cost += each * step->statistics.lengths[filter].steps[loop];
      total_steps += step->statistics.lengths[filter].steps[loop];
    }
    runs += filters;
  }
  *steps = runs ? total_steps / runs : INFINITY;
  return cost;
}

static double layer_cost(const Gpu *gpu, const Layer *layer, GpuTiling tiling, double per_tile, double steps) {
  const int tiles = round_up(tile_count(layer, tiling), tiling.across), filters = filters_of_unit(tiling.kernel);
  const double items = (double)tiles * divide_up(layer->output.channels, filters);
  const double idleness = 1 + 0.25 * gpu->compute_units * ITEMS_TO_FILL_UNIT / items;
  // The loops of a filter group are as long as its longest filter's.
  const double padding = 1 + __builtin_ctz(tiling.group) * (0.02 + 0.4 / (1 + steps));
  const double strangeness =
      1 + 0.1 * octaves(tiling.across * tiling.group, USUAL_ITEMS) + 0.15 * octaves(tiling.across, USUAL_ACROSS);
  return tiles * per_tile * idleness * padding * strangeness * (tiling.rows * filters > USUAL_SUMS ? 1.4 : 1);
}

static int list_candidates(const Gpu *gpu, const GpuStep *step, GpuKernel kernel, Candidate *candidates) {
  const Layer *layer = &step->layer;
  int count = 0;
  const int most_rows =
      min_int(min_int(MOST_ROWS, MOST_SUMS / filters_of_unit(kernel)), power_above(layer->output.height));
  for (int rows = 1 + layer->pools; rows <= most_rows; rows *= 2) {
    double steps;
    const double per_tile = tile_cost(step, kernel, rows, &steps);
    const int widest = min_int(MOST_ACROSS, power_above(tile_count(layer, (GpuTiling){kernel, rows})));
    for (int items = min_int(FEWEST_ITEMS, power_above(gpu->most_items + 1) / 2); items <= gpu->most_items; items *= 2)
      for (int across = min_int(FEWEST_ACROSS, min_int(widest, items)); across <= min_int(widest, items); across *= 2) {
        const GpuTiling tiling = {kernel, rows, across, items / across};
        candidates[count++] = (Candidate){tiling, layer_cost(gpu, layer, tiling, per_tile, steps)};
      }
  }
  return count;
}

static int compare_costs(const void *a, const void *b) {
  const Candidate *left = a, *right = b;
  return left->cost != right->cost ? (left->cost > right->cost ? 1 : -1) : memcmp(a, b, sizeof left->tiling);
}

static bool choose_generated(const Gpu *gpu, const Options *options, const Graph *graph, GpuStep *step) {
  const Node *node = step->node;
  Candidate candidates[MOST_CANDIDATES];
  int count = list_candidates(gpu, step, step->tiling.kernel, candidates);
  if (node->kind == OP_convolution && !options->gpu.is_dense && density(&node->weights) <= DENSEST_SPARSE_CONVOLUTION) {
    if (!count_loops(&node->weights, step->layer.slide, &step->statistics)) return false;
    count += list_candidates(gpu, step, GPU_SPARSE, candidates + count);
  }
  qsort(candidates, count, sizeof *candidates, compare_costs);
  step->tiling = candidates[min_int(options->trial, count - 1)].tiling;
  const char *choice = find_choice(&options->tuning, gpu_layer_key(gpu, options, graph, node).text);
  for (int i = 0; choice && i < count; i++)
    if (!strcmp(choice, gpu_tiling_name(candidates[i].tiling).text)) step->tiling = candidates[i].tiling;
  return true;
}

bool choose_tiling(const Gpu *gpu, const Options *options, const Graph *graph, GpuStep *step) {
  GpuKernel kernel = step->tiling.kernel;
  if (is_generated(kernel)) return choose_generated(gpu, options, graph, step);
  if (kernel == GPU_MATRIX && !options->gpu.is_dense && density(&step->node->weights) <= DENSEST_SPARSE_MATRIX)
    kernel = GPU_SPARSE_MATRIX;
  step->tiling = plain_tiling(gpu, kernel, &step->layer);
  return true;
}

Label gpu_layer_key(const Gpu *gpu, const Options *options, const Graph *graph, const Node *node) {
  char variant[32];
  snprintf(variant, sizeof variant, "opencl-%s%s", gpu->about.precision, options->gpu.is_dense ? "-dense" : "");
  return layer_key(variant, graph, node);
}

Label gpu_tiling_name(GpuTiling tiling) {
  static const char *const NAMES[] = {[GPU_SPARSE] = "sparse", [GPU_DENSE] = "dense", [GPU_DEPTHWISE] = "depthwise"};
  Label name;
  snprintf(name.text, sizeof name.text, "%s-%dx%d/%d", NAMES[tiling.kernel], tiling.rows, tiling.across,
           tiling.across * tiling.group);
  return name;
}
