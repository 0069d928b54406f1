#include "grids.h"

#include <stdlib.h>

#include "cpu/cost.h"

// Pricing takes load time, so grids with this many times the fewest positions are not even priced.
static const double HOPELESS = 1.5;

typedef struct {
  double total;  // of the cheapest way to run this layer on this grid, and all before it
  int previous_grid;
  Layout result;
} Option;

static Layout tightest_layout(const Problem *problem) {
  Layout best = layout_on_grid(problem, 0);
  for (int grid = 1; grid < GRID_COUNT; grid++) {
    const Layout layout = layout_on_grid(problem, grid);
    if (is_patches(layout) && patch_positions(layout) < patch_positions(best)) best = layout;
  }
  return best;
}

Tiling tightest_tiling(const Problem *problem) { return cheapest_tiling(problem, tightest_layout(problem)); }

static int source_layer(const Fused *layers, int number) {
  int source = number - 1;
  while (source >= 0 && layers[source].output != layers[number].input) source--;
  return source;
}

static void price_layer(const Fused *layers, int number, const Options *options, Option (*table)[GRID_COUNT]) {
  const Problem problem = problem_of(&layers[number], options);
  const int fewest = patch_positions(tightest_layout(&problem));
  const int source = source_layer(layers, number);
  const double regridding = 2 * conversion_cost(problem.variant, problem.layer->input);
  for (int grid = 0; grid < GRID_COUNT; grid++) {
    const Layout layout = layout_on_grid(&problem, grid);
    Option *option = &table[number][grid];
    option->total = INFINITY;
    if (!is_patches(layout) || patch_positions(layout) > HOPELESS * fewest) continue;
    const Tiling tiling = cheapest_tiling(&problem, layout);
    option->result = tiling.result;
    for (int before = 0; before < GRID_COUNT; before++) {
      double total = tiling.cost + (number ? table[number - 1][before].total : 0);
      if (source >= 0 && (before != grid || !same_layout(table[source][grid].result, tiling.input)))
        total += regridding;
      // A change in the middle of a block means converting its residual too.
      if (source >= 0 && before != grid && layers[number].layer.slide.stride_y == 1) total += regridding / 2;
      if (total < option->total) *option = (Option){total, before, tiling.result};
    }
  }
}

bool choose_grids(const Fused *layers, int count, const Options *options, int *grids) {
  Option(*table)[GRID_COUNT] = calloc((size_t)count + 1, sizeof *table);
  if (!table) return false;
  for (int number = 0; number < count; number++) price_layer(layers, number, options, table);
  int grid = 0;
  for (int other = 1; count && other < GRID_COUNT; other++)
    if (table[count - 1][other].total < table[count - 1][grid].total) grid = other;
  for (int number = count - 1; number >= 0; grid = table[number--][grid].previous_grid) grids[number] = grid;
  free(table);
  return true;
}
