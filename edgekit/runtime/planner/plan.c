#include "plan.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/cost.h"
#include "arena.h"
#include "grids.h"
#include "adapters/litert/tensors.h"

// At worst a layer converts two inputs twice each and its output once.
enum { MOST_STEPS_PER_LAYER = 6, MOST_BUFFERS_PER_LAYER = 8 };

typedef struct {
  Plan *plan;
  const Graph *graph;
  const LitePartition *partition;
  const Options *options;
  int threads;
  const Variant *variant;  // of the layer that is being added
} Builder;

static int add_buffer(const Builder *builder, int tensor, Layout layout) {
  Plan *plan = builder->plan;
  const LiteTensor *image = &builder->graph->context->tensors[tensor];
  const bool is_shared =
      lite_ints_contain(builder->partition->inputs, tensor) || lite_ints_contain(builder->partition->outputs, tensor);
  plan->buffers[plan->buffer_count] = (Buffer){tensor,
                                               image->dims->data[0],
                                               extent_of(image),
                                               layout,
                                               layout_bytes(builder->variant, layout, extent_of(image)),
                                               .is_external = is_shared && !is_patches(layout),
                                               .first_step = plan->step_count,
                                               .last_step = plan->step_count};
  return plan->buffer_count++;
}

static Step *add_step(Plan *plan, Step step) {
  plan->buffers[step.input].last_step = plan->step_count;
  if (step.residual != NO_BUFFER) plan->buffers[step.residual].last_step = plan->step_count;
  plan->steps[plan->step_count] = step;
  return &plan->steps[plan->step_count++];
}

static int find_buffer(const Plan *plan, int tensor, Layout layout) {
  for (int i = 0; i < plan->buffer_count; i++)
    if (plan->buffers[i].tensor == tensor && same_layout(plan->buffers[i].layout, layout)) return i;
  return NO_BUFFER;
}

// That of the tensor's newest buffer in patches, if it has one.
static Layout patches_at_hand(const Plan *plan, int tensor) {
  for (int i = plan->buffer_count - 1; i >= 0; i--)
    if (plan->buffers[i].tensor == tensor && is_patches(plan->buffers[i].layout)) return plan->buffers[i].layout;
  return CHANNEL_LAST;
}

// The tensor's buffer in this layout, with the steps that convert it if there is none yet.
static int require(const Builder *builder, int tensor, Layout layout) {
  Plan *plan = builder->plan;
  if (tensor == LITERT_NO_TENSOR) return NO_BUFFER;
  const int found = find_buffer(plan, tensor, layout);
  if (found != NO_BUFFER) return found;

  const Layout patches = is_patches(layout) ? layout : patches_at_hand(plan, tensor);
  const int source = is_patches(layout) ? require(builder, tensor, CHANNEL_LAST) : find_buffer(plan, tensor, patches);
  const int buffer = add_buffer(builder, tensor, layout);
  if (source != NO_BUFFER)
    add_step(plan, (Step){is_patches(layout) ? STEP_TO_PATCHES : STEP_FROM_PATCHES, builder->variant, NO_NODE, source,
                          NO_BUFFER, buffer, .tasks = patches.patch_height});
  return buffer;
}

static double regridding_cost(const Builder *builder, int tensor, Layout layout) {
  if (tensor == LITERT_NO_TENSOR || find_buffer(builder->plan, tensor, layout) != NO_BUFFER) return 0;
  return 2 * conversion_cost(builder->variant, extent_of(&builder->graph->context->tensors[tensor]));
}

// On the grid, patches that are larger than need be may still be cheaper, if an input is in them already.
static Layout choose_layout(const Builder *builder, const Problem *problem, const Fused *fused, int grid) {
  const Layout smallest = layout_on_grid(problem, grid);
  const Layout layouts[] = {smallest, layout_after(problem, patches_at_hand(builder->plan, fused->input)),
                            layout_like(problem, patches_at_hand(builder->plan, fused->residual))};
  Layout best = smallest;
  double least = INFINITY;
  for (const Layout *layout = layouts + 2; layout >= layouts; layout--) {
    if (layout->grid_height != smallest.grid_height || (least == INFINITY && same_layout(*layout, smallest))) continue;
    const Tiling tiling = cheapest_tiling(problem, *layout);
    const double cost = tiling.cost + regridding_cost(builder, fused->input, tiling.input) +
                        regridding_cost(builder, fused->residual, tiling.output);
    if (cost < least) best = *layout, least = cost;
  }
  return best;
}

static int compare_costs(const void *left, const void *right) {
  const Tiling *a = left, *b = right;
  if (a->cost != b->cost) return a->cost < b->cost ? -1 : 1;
  return a->tile != b->tile ? (int)(a->tile - b->tile) : a->blocks - b->blocks;
}

static Tiling choose_tiling(const Builder *builder, const Problem *problem, const Fused *fused, Layout layout) {
  const char *choice = tuned_choice(&builder->options->tuning, builder->variant, fused->op);
  if (!choice && !builder->options->trial) return cheapest_tiling(problem, layout);
  Tiling tilings[MAX_TILINGS];
  const int count = list_tilings(problem, layout, tilings);
  for (int i = 0; choice && i < count; i++)
    if (adopt_choice(problem, choice, &tilings[i])) return tilings[i];
  qsort(tilings, (size_t)count, sizeof *tilings, compare_costs);
  return tilings[builder->options->trial % count];
}

static bool add_layer(const Builder *builder, const Fused *fused, int grid) {
  const Problem problem = problem_of(fused, builder->options);
  Step step = {STEP_REFERENCE,        builder->variant,
               fused->op->node,       .tasks = result_extent(&fused->layer).height,
               .layer = fused->layer, .weights = fused->op->weights};
  Tiling tiling = {CHANNEL_LAST, CHANNEL_LAST, CHANNEL_LAST};
  if (builder->variant->lanes) {
    tiling = choose_tiling(builder, &problem, fused, choose_layout(builder, &problem, fused, grid));
    step.kind = tiling.tile ? STEP_CONVOLVE : STEP_CHANNELWISE;
    if (!(step.packed = pack_layer(&problem, &tiling, &step.weights, builder->threads))) return false;
    step.tasks = packed_tasks(step.packed);
  }
  step.input = require(builder, fused->input, tiling.input);
  step.residual = require(builder, fused->residual, tiling.output);
  step.output = add_buffer(builder, fused->output, tiling.result);
  add_step(builder->plan, step);
  if (lite_ints_contain(builder->partition->outputs, fused->output)) require(builder, fused->output, CHANNEL_LAST);
  return true;
}

Plan *build_plan(const Graph *graph, const LitePartition *partition, const Fused *layers, int layer_count,
                 const Options *options, int threads) {
  Plan *plan = calloc(1, sizeof *plan);
  if (!plan) return NULL;
  plan->steps = calloc((size_t)layer_count * MOST_STEPS_PER_LAYER + 1, sizeof(Step));
  plan->buffers = calloc((size_t)layer_count * MOST_BUFFERS_PER_LAYER + 1, sizeof(Buffer));
  int *grids = calloc((size_t)layer_count + 1, sizeof *grids);
  bool is_whole = plan->steps && plan->buffers && grids &&
                  (!options->floats->lanes || choose_grids(layers, layer_count, options, grids));
  for (int i = 0; is_whole && i < layer_count; i++) {
    const Builder builder = {plan, graph, partition, options, threads, variant_for(options, &layers[i].layer)};
    is_whole = add_layer(&builder, &layers[i], grids[i]);
  }
  free(grids);
  if (!is_whole) {
    free_plan(plan);
    return NULL;
  }
  place_buffers(plan, threads);
  return plan;
}

void free_plan(Plan *plan) {
  if (!plan) return;
  for (int i = 0; i < plan->step_count; i++) free_packed_layer(plan->steps[i].packed);
  free(plan->steps);
  free(plan->buffers);
  free(plan);
}

bool plan_matches_tensors(const Plan *plan, const LiteContext *context) {
  for (const Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
    const LiteInts *dims = context->tensors[buffer->tensor].dims;
    const int planned[] = {buffer->batch, buffer->extent.height, buffer->extent.width, buffer->extent.channels};
    if (dims->size != 4 || memcmp(dims->data, planned, sizeof planned)) return false;
  }
  return true;
}
