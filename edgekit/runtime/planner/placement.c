#include "placement.h"

#include <stdlib.h>
#include <string.h>

#include "fusion.h"
#include "kernels.h"
#include "ops/steps.h"
#include "reasons.h"

// Estimates err, and a model must not get slower, so a partition must be expected to save this share of its time.
static const double LEAST_SAVING = 0.2;
static const double DENSEST_SPARSE = 0.8;
// Changing sides. With several threads, one pool has to wake while the other goes to sleep. The share is of the whole
// model's time, and keeps a close call from cutting the model in two.
static const double SWITCH_COST = 1500, HANDOVER_COST = 100000, SWITCH_SHARE = 0.02;
// XNNPACK makes a pass over memory for each step but a clamp.
static const double HOST_CALL_COST = 200, HOST_PASS_COST = 1.5;
// It leaves int8 hard-swish to LiteRT's own kernel, which has vectors only on ARM.
#if defined(__aarch64__)
enum { HARD_SWISH_PASSES = 4 };
#else
enum { HARD_SWISH_PASSES = 30 };
#endif
// Of a weight, over XNNPACK's, where the sizes are not known.
static const double SPARSE_WEIGHT_COST = 1.8, DENSE_WEIGHT_COST = 1.15;

enum { THEIRS, OURS };

typedef struct {
  double cost[2];
  double switch_cost;  // of the conversions for changing sides just before this node
  bool is_sparse, is_tuned, is_taken;
  bool switched[2];  // on the cheapest way to each side
} Estimate;

static bool has_zeros(const Node *node) {
  return (double)node->weights.count < DENSEST_SPARSE * node->factor * all_weights(&node->weights);
}

// LiteRT is so slow at strided slices and int8 hard-swish that these gain with or without zeros.
static bool is_slow_on_host(const Kernel *kernel) {
  const Node *node = kernel->node;
  for (int axis = 0; node->kind == OP_slice && axis < kernel_output(kernel)->rank; axis++)
    if (node->strides[axis] > 1) return true;
  for (int i = 0; i < node->step_count; i++)
    if (node->steps[i].has_hard_swish) return true;
  return false;
}

static double host_cost(const Kernel *kernel) {
  const Node *node = kernel->node;
  const Tensor *output = kernel_output(kernel);
  double cost = op_of(node)->host_cost ? op_of(node)->host_cost(kernel) : copy_cost(kernel->variant, output);
  if (is_patches(kernel->tiling.result)) cost *= output->dims[0];
  for (const Step *step = node->steps; step < node->steps + node->step_count; step++)
    if (step->function != FUNCTION_clamp || node->kind == OP_elementwise)
      cost += (HOST_PASS_COST + step_cost(kernel->variant, step)) *
              (step->has_hard_swish ? HARD_SWISH_PASSES : max_int(1, step->host_ops)) *
              vector_count(kernel->variant, output);
  if (node->pools) cost += 4 * copy_cost(kernel->variant, output);
  return cost + HOST_CALL_COST;
}

static void estimate_node(const Graph *graph, const Options *options, const Kernel *kernels, int number,
                          Estimate *estimate) {
  const Kernel *kernel = &kernels[number];
  const Node *node = kernel->node;
  estimate->is_sparse = (kernel->uses_zeros && has_zeros(node)) || is_slow_on_host(kernel);
  estimate->cost[OURS] = kernel->tiling.cost;
  estimate->cost[THEIRS] = host_cost(kernel);
  estimate->cost[OURS] += conversions_cost(kernels, kernel);
  if (output_of(graph, node)->is_output && is_patches(kernel->tiling.result))
    estimate->cost[OURS] += conversion_cost(kernel->variant, output_of(graph, node));

  const char *choice = tuned_choice(&options->tuning, kernel->variant, graph, node);
  if (!choice) return;
  estimate->is_sparse = strcmp(choice, LEAVE_TO_XNNPACK);
  estimate->cost[estimate->is_sparse ? THEIRS : OURS] = INFINITY;
  estimate->is_tuned = true;
}

static void price_switches(const Graph *graph, const Kernel *kernels, Estimate *estimates) {
  for (int i = 0; i < graph->node_count; i++) {
    const Tensor *tensor = output_of(graph, &graph->nodes[i]);
    if (!is_patches(kernels[i].tiling.result) || !tensor->reads) continue;
    estimates[i + 1].switch_cost += conversion_cost(kernels[i].variant, tensor);
    estimates[tensor->last_reader + 1].switch_cost -= conversion_cost(kernels[i].variant, tensor);
  }
  for (int i = 1; i <= graph->node_count; i++) estimates[i].switch_cost += estimates[i - 1].switch_cost;
}

// A cost that is all but infinite still lets the others be told apart.
static double at_most_huge(double cost) { return cost < INFINITY ? cost : 1e14; }

static void follow_cheapest_way(int count, Estimate *estimates, double switch_cost) {
  double totals[] = {0, 0};
  for (Estimate *each = estimates; each < estimates + count; each++) {
    const double change = each->switch_cost + switch_cost,
                 switched[] = {totals[OURS] + change, totals[THEIRS] + change};
    for (int side = THEIRS; side <= OURS; side++) {
      each->switched[side] = switched[side] < totals[side];
      totals[side] = (each->switched[side] ? switched[side] : totals[side]) + at_most_huge(each->cost[side]);
    }
    const double least = totals[OURS] < totals[THEIRS] ? totals[OURS] : totals[THEIRS];
    totals[THEIRS] -= least, totals[OURS] -= least;
  }
  for (int i = count - 1, side = totals[OURS] < totals[THEIRS]; i >= 0; side ^= estimates[i--].switched[side])
    estimates[i].is_taken = side == OURS && estimates[i].cost[OURS] < INFINITY;
}

// Dense layers are taken only for the sake of sparse ones, so a dense model runs just as it would without edgekit.
static void drop_doubtful_partitions(int count, Estimate *estimates, double switch_cost) {
  for (int start = 0, end; start < count; start = end + 1) {
    bool has_sparse = false;
    double theirs = 0, ours = estimates[start].switch_cost;
    for (end = start; end < count && estimates[end].is_taken; end++) {
      has_sparse |= estimates[end].is_sparse;
      theirs += estimates[end].cost[THEIRS];
      ours += estimates[end].cost[OURS];
    }
    ours += estimates[end].switch_cost + switch_cost * ((start > 0) + (end < count));
    if (has_sparse && ours < (1 - LEAST_SAVING) * theirs) continue;
    for (int i = start; i < end; i++) estimates[i].is_taken = false;
  }
}

static void estimate_nodes(const Graph *graph, const Options *options, const Kernel *kernels, Estimate *estimates) {
  for (int i = 0; i < graph->node_count; i++) {
    if (kernels[i].method) estimate_node(graph, options, kernels, i, &estimates[i]);
    else estimates[i].cost[OURS] = INFINITY;
  }
  price_switches(graph, kernels, estimates);
}

// Without sizes, each layer counts as having one pixel, and ops with no weights as free.
static void estimate_by_weights(const Graph *graph, Estimate *estimates) {
  for (int i = 0; i < graph->node_count; i++) {
    const Node *node = &graph->nodes[i];
    const double all = all_weights(&node->weights), sparse = SPARSE_WEIGHT_COST * (double)node->weights.count;
    estimates[i] = (Estimate){{all, sparse < DENSE_WEIGHT_COST * all ? sparse : DENSE_WEIGHT_COST * all}};
    estimates[i].is_sparse = has_zeros(node);
    if (node->kind == OP_UNSUPPORTED) estimates[i].cost[OURS] = INFINITY;
  }
}

static void choose_partitions(const Graph *graph, double switch_cost, Estimate *estimates) {
  double total = 0;
  for (int i = 0; i < graph->node_count; i++)
    if (estimates[i].cost[THEIRS] < INFINITY) total += estimates[i].cost[THEIRS];
  // A model that the host's ops have cut up already has no more to lose by another cut than its parts do.
  int parts = 1;
  for (int i = 0; i < graph->node_count; i++) parts += graph->nodes[i].kind == OP_UNSUPPORTED;
  follow_cheapest_way(graph->node_count, estimates, switch_cost + SWITCH_SHARE * total / parts / parts);
  drop_doubtful_partitions(graph->node_count, estimates, switch_cost);
}

// A layer must save its share among neighbours that edgekit takes. If it does that already, it must do so alone.
static double shortfall(const Estimate *estimate, double switch_cost) {
  const double among_others = estimate->cost[OURS] - (1 - LEAST_SAVING) * estimate->cost[THEIRS];
  return among_others > 0 ? among_others
                          : among_others + estimate[0].switch_cost + estimate[1].switch_cost + 2 * switch_cost;
}

// `kernels` is null if the sizes are open. Of a source's several nodes, a layer's reason says the most.
static void give_reasons(Graph *graph, const Kernel *kernels, const Estimate *estimates, double switch_cost) {
  for (int i = 0; i < graph->node_count; i++) {
    const Node *node = &graph->nodes[i];
    const char **reason = &graph->sources[node->source].reason;
    if (estimates[i].is_taken || (*reason && *reason != NOT_SPARSE)) continue;
    if (estimates[i].is_tuned) *reason = "the tuning file leaves it to XNNPACK";
    else if (kernels) *reason = reason_to_leave(&kernels[i], shortfall(&estimates[i], switch_cost));
    else *reason = reason_by_weights(node, (1 - LEAST_SAVING) / SPARSE_WEIGHT_COST);
  }
}

static bool place(Graph *graph, const Options *options, Estimate *estimates) {
  Kernel *kernels = NULL;
  if (graph->has_open_sizes) estimate_by_weights(graph, estimates);
  else if (!fuse_for_cpu(graph, options, false) || !(kernels = choose_kernels(graph, options))) return false;
  else estimate_nodes(graph, options, kernels, estimates);
  const double switch_cost = graph->has_open_sizes ? 0 : SWITCH_COST + (options->threads > 1 ? HANDOVER_COST : 0);
  choose_partitions(graph, switch_cost, estimates);
  give_reasons(graph, kernels, estimates, switch_cost);
  free(kernels);
  for (int i = 0; i < graph->node_count; i++)
    if (estimates[i].is_taken) graph->sources[graph->nodes[i].source].reason = NULL;
  return true;
}

bool place_nodes(Graph *graph, const Options *options) {
  Source *sources = graph->sources;
  if (!options->floats)
    for (int i = 0; i < graph->source_count; i++)
      sources[i].reason = sources[i].reason ?: "this CPU has neither AVX2 nor NEON";
  // The reference kernels are never faster, and whoever asks for them wants to see them run.
  if (!options->floats || options->claims_all || !options->floats->lanes) return true;
  Estimate *estimates = calloc((size_t)graph->node_count + 1, sizeof *estimates);
  const bool is_placed = estimates && place(graph, options, estimates);
  for (int i = 0; is_placed && i < graph->source_count; i++)
    if (sources[i].root != i && sources[fusion_root(graph, i)].reason) sources[i].reason = NOT_SPARSE;
  free(estimates);
  return is_placed;
}
