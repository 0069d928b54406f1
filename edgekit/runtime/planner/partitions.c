#include "partitions.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/cost.h"
#include "fusion.h"
#include "grids.h"
#include "adapters/litert/tensors.h"

// Estimates err, and a model must not get slower, so a partition must be expected to save this share of its time.
static const double LEAST_SAVING = 0.2;
static const double DENSEST_SPARSE = 0.8;
// Entering a partition. With several threads, one pool has to wake while the other goes to sleep.
static const double PARTITION_COST = 3000, HANDOVER_COST = 100000;

enum { THEIRS, OURS };

typedef struct {
  double cost[2];
  double switch_cost;  // of changing sides just before this op
  bool is_sparse;
  bool switched[2];  // on the cheapest way to each side
} Stop;

static double tensor_conversion(const Graph *graph, const Options *options, int tensor) {
  const LiteTensor *image = &graph->context->tensors[tensor];
  if (!is_image(image)) return 0;
  return conversion_cost(image->type == LITERT_INT8 ? options->int8 : options->floats, extent_of(image));
}

static bool fuses_into_producer(const Graph *graph, const Op *op) {
  for (int i = 0; i < 2 && op->inputs[i] != LITERT_NO_TENSOR; i++) {
    const Op *source = producer(graph, op->inputs[i]);
    if (source && does_work(source) && sole_reader(graph, source->output) == op && can_fuse(source, &source->layer, op))
      return true;
  }
  return false;
}

static void price_op(const Graph *graph, const Options *options, Op *op, Stop *stop) {
  const Op *pad = foldable_pad(graph, op);
  const Layer layer = padded_layer(op, pad);
  const Problem problem = {variant_for(options, &layer), &layer, &op->statistics};
  const Tiling tiling = tightest_tiling(&problem);
  const double all_weights = (double)op->weights.filters * op->weights.taps * op->weights.channels;
  stop->is_sparse = tiling.tile && tiling.tile->filters == 1 && op->weights.count < DENSEST_SPARSE * all_weights;
  stop->cost[OURS] = tiling.cost / (fuses_into_producer(graph, op) ? 4 : 1);
  stop->cost[THEIRS] = dense_cost(problem.variant, &layer);
  // XNNPACK folds a PAD only into a convolution.
  if (pad && op->kind == OP_MAX_POOL) stop->cost[THEIRS] += conversion_cost(problem.variant, layer.input) / 3;
  op->reason = op->kind != OP_CONV ? "not next to a sparse convolution"
               : stop->cost[OURS] < stop->cost[THEIRS] && stop->is_sparse
                   ? "it would gain too little, after changing the layout"
                   : "too few zeros to beat the dense kernel";

  // The model's own inputs and outputs are channel-last.
  const int ends[] = {(pad ?: op)->inputs[0], op->inputs[1]};
  for (int i = 0; i < 2 && ends[i] != LITERT_NO_TENSOR; i++)
    if (!producer(graph, ends[i])) stop->cost[OURS] += tensor_conversion(graph, options, ends[i]);
  if (!graph->uses[op->output].reads) stop->cost[OURS] += tensor_conversion(graph, options, op->output);

  const char *choice = tuned_choice(&options->tuning, problem.variant, op);
  if (!choice) return;
  stop->is_sparse = strcmp(choice, LEAVE_TO_XNNPACK);
  stop->cost[stop->is_sparse ? THEIRS : OURS] = INFINITY;
  op->reason = "the tuning file leaves it to XNNPACK";
}

// A DENSIFY and a PAD that folds go with the layer that reads them, so they cost nothing on either side.
static bool follows_reader(const Graph *graph, const Op *op) {
  const Op *reader = op->kind == OP_PAD ? sole_reader(graph, op->output) : NULL;
  return op->kind == OP_DENSIFY || (reader && foldable_pad(graph, reader) == op);
}

static void price_switches(const Graph *graph, const Options *options, Stop *stops) {
  for (size_t tensor = 0; tensor < graph->context->tensor_count; tensor++) {
    const TensorUse use = graph->uses[tensor];
    if (!use.producer || use.producer->kind == OP_DENSIFY || !use.last_reader) continue;
    const double cost = tensor_conversion(graph, options, (int)tensor);
    stops[use.producer - graph->ops + 1].switch_cost += cost;
    stops[use.last_reader - graph->ops + 1].switch_cost -= cost;
  }
  for (int i = 1; i < graph->op_count; i++) stops[i].switch_cost += stops[i - 1].switch_cost;
}

static void follow_cheapest_way(Graph *graph, Stop *stops, double entry_cost) {
  double totals[] = {[THEIRS] = 0, [OURS] = INFINITY};
  for (Stop *stop = stops; stop < stops + graph->op_count; stop++) {
    const double switched[] = {totals[OURS] + stop->switch_cost, totals[THEIRS] + stop->switch_cost + entry_cost};
    for (int side = THEIRS; side <= OURS; side++) {
      stop->switched[side] = switched[side] < totals[side];
      totals[side] = (stop->switched[side] ? switched[side] : totals[side]) + stop->cost[side];
    }
  }
  for (int i = graph->op_count - 1, side = totals[OURS] < totals[THEIRS]; i >= 0; side ^= stops[i--].switched[side])
    graph->ops[i].is_claimed = side == OURS;
}

// Dense layers are taken only for the sake of sparse ones, so a dense model runs just as it would without the delegate.
static void drop_doubtful_partitions(Graph *graph, const Stop *stops, double entry_cost) {
  for (int start = 0, end; start < graph->op_count; start = end + 1) {
    bool has_sparse = false;
    double theirs = 0, ours = entry_cost + stops[start].switch_cost;
    for (end = start; end < graph->op_count && graph->ops[end].is_claimed; end++) {
      has_sparse |= stops[end].is_sparse;
      theirs += stops[end].cost[THEIRS];
      ours += stops[end].cost[OURS];
    }
    const bool pays = has_sparse && ours + stops[end].switch_cost < (1 - LEAST_SAVING) * theirs;
    for (Op *op = graph->ops + start; op < graph->ops + end; op++) op->is_claimed = pays && does_work(op);
  }
}

bool claim_partitions(Graph *graph, const Options *options) {
  Stop *stops = calloc((size_t)graph->op_count + 1, sizeof *stops);
  if (!stops) return false;
  for (int i = 0; i < graph->op_count; i++) {
    if (does_work(&graph->ops[i])) price_op(graph, options, &graph->ops[i], &stops[i]);
    else if (!follows_reader(graph, &graph->ops[i])) stops[i].cost[OURS] = INFINITY;
  }
  price_switches(graph, options, stops);
  const double entry_cost = PARTITION_COST + (options->threads > 1 ? HANDOVER_COST : 0);
  follow_cheapest_way(graph, stops, entry_cost);
  drop_doubtful_partitions(graph, stops, entry_cost);
  free(stops);
  return true;
}
