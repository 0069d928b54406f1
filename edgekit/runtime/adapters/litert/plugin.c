// The delegate as LiteRT sees it.
#include <stdio.h>
#include <stdlib.h>

#include "claim.h"
#include "planner/execute.h"
#include "gpu_partition.h"
#include "matrices.h"

typedef struct {
  Delegate *delegate;
  Plan *plan;
  Arena *arena;
} Partition;

static const char *kernel_name(const Op *op, const Step *step) {
  const KernelNames *names = &step->variant->kernels;
  if (op->kind == OP_DEPTHWISE) return names->depthwise;
  if (op->kind != OP_CONV) return op->kind == OP_MAX_POOL ? "max-pool" : "elementwise";
  if (tap_count(op->layer.slide) == 1) return names->pointwise;
  if (step->packed && step->packed->tiling.tile->filters > 1) return names->dense;
  return is_pattern_sized(op->layer.slide) && op->statistics.four_tap_share > 0.5 ? names->pattern
                                                                                  : names->unstructured;
}

static void report_layers(const Delegate *delegate, const Plan *plan, const Op **hosts) {
  const Graph *graph = delegate->graph;
  const EdgekitObserver *observer = &delegate->observer;
  for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++)
    for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++) {
      const Op *host = hosts[op - graph->ops];
      if (!host || host->node != step->node) continue;
      const bool is_tiled = op == host && step->kind == STEP_CONVOLVE;
      const Label key = is_tiled ? layer_key(step->variant->name, op) : (Label){0};
      const Label tiling = is_tiled ? tiling_name(&step->packed->tiling) : (Label){0};
      observer->claimed(observer->data, graph->context,
                        &(EdgekitClaim){op->node, host->node, kernel_name(host, step), key.text, tiling.text});
    }
}

static Plan *compile(const Delegate *delegate, const LitePartition *nodes) {
  const Graph *graph = delegate->graph;
  Fused *layers = calloc((size_t)nodes->nodes->size, sizeof *layers);
  const Op **hosts = calloc((size_t)graph->op_count, sizeof *hosts);
  Plan *plan = NULL;
  if (layers && hosts) {
    const int count = fuse_layers(graph, nodes, &delegate->options, layers, hosts);
    plan = build_plan(graph, nodes, layers, count, &delegate->options, workers_count(delegate->workers));
    if (plan && delegate->observer.claimed) report_layers(delegate, plan, hosts);
  }
  free(layers);
  free(hosts);
  return plan;
}

static void *create_partition(LiteContext *, const char *buffer, size_t) {
  const LitePartition *nodes = (const LitePartition *)buffer;
  Delegate *delegate = nodes->delegate->data;
  Partition *partition = malloc(sizeof *partition);
  if (!partition) return NULL;
  Plan *plan = compile(delegate, nodes);
  *partition = (Partition){delegate, plan, share_arena(delegate->arena, plan ? plan->arena_bytes : 0)};
  return partition;
}

static void free_partition(LiteContext *, void *user_data) {
  Partition *partition = user_data;
  if (!partition) return;
  free_plan(partition->plan);
  release_arena(partition->arena);
  free(partition);
}

static LiteStatus prepare_partition(LiteContext *context, LiteNode *node) {
  const Partition *partition = node->user_data;
  if (!partition || !partition->plan) {
    context->report_error(context, "edgekit delegate: out of memory");
    return LITERT_ERROR;
  }
  if (plan_matches_tensors(partition->plan, context)) return LITERT_OK;
  context->report_error(context, "edgekit delegate: a tensor changed size after its layers were planned");
  return LITERT_ERROR;
}

static LiteStatus invoke_partition(LiteContext *context, LiteNode *node) {
  const Partition *partition = node->user_data;
  execute_plan(partition->plan, arena_memory(partition->arena), context, partition->delegate->workers,
               &partition->delegate->observer);
  return LITERT_OK;
}

static LiteStatus take_cpu_nodes(Delegate *delegate, LiteContext *context) {
  static const LiteRegistration registration = {create_partition, free_partition,           prepare_partition,
                                                invoke_partition, .custom_name = "edgekit", .version = 1};
  Options *options = &delegate->options;
  if (!options->threads) options->threads = max_int(1, context->recommended_threads);
  if (!delegate->workers) delegate->workers = workers_create(options->threads);

  Graph graph;
  LiteInts *nodes = read_graph(context, false, &graph) ? claim_nodes(&graph, options) : NULL;
  LiteStatus status = LITERT_ERROR;
  delegate->arena = create_arena();
  if (nodes && delegate->workers && delegate->arena) {
    claim_matrices(&graph, options);
    for (const Op *op = graph.ops; op < graph.ops + graph.op_count && delegate->observer.declined; op++)
      if (!op->is_claimed && op->reason)
        delegate->observer.declined(delegate->observer.data, context, op->node, op->reason);
    delegate->graph = &graph;
    status = context->replace_nodes(context, registration, nodes, &delegate->base);
    delegate->graph = NULL;
    if (status == LITERT_OK && !allocate_arena(delegate->arena)) status = LITERT_ERROR;
    if (status == LITERT_OK) status = take_matrices(delegate, &graph);
  }
  release_arena(delegate->arena);
  free(nodes);
  free_graph(&graph);
  return status;
}

// LiteRT calls this for each subgraph, and again after an input is resized.
static LiteStatus take_nodes(LiteContext *context, LiteDelegate *base) {
  Delegate *delegate = base->data;
  pthread_mutex_lock(&delegate->building);
  LiteStatus status = delegate->options.wants_gpu ? take_gpu_nodes(delegate, context) : LITERT_OK;
  if (status == LITERT_OK) status = take_cpu_nodes(delegate, context);
  pthread_mutex_unlock(&delegate->building);
  return status;
}

LiteDelegate *create_delegate(const char *const *keys, const char *const *values, size_t count,
                              char error[EDGEKIT_ERROR_BYTES]) {
  Delegate *delegate = calloc(1, sizeof *delegate);
  snprintf(error, EDGEKIT_ERROR_BYTES, "edgekit delegate: out of memory");
  if (!delegate) return NULL;
  pthread_mutex_init(&delegate->building, NULL);
  delegate->base = (LiteDelegate){.data = delegate, .prepare = take_nodes};
  if (parse_options(keys, values, count, &delegate->options, error, EDGEKIT_ERROR_BYTES)) return &delegate->base;
  tflite_plugin_destroy_delegate(&delegate->base);
  return NULL;
}

LiteDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values, size_t count,
                                            void (*report_error)(const char *)) {
  char error[EDGEKIT_ERROR_BYTES];
  // LiteRT's Python binding passes the count as an int, which leaves the upper bits undefined.
  LiteDelegate *delegate = create_delegate(keys, values, (uint32_t)count, error);
  if (!delegate && report_error) report_error(error);
  return delegate;
}

void tflite_plugin_destroy_delegate(LiteDelegate *base) {
  if (!base) return;
  Delegate *delegate = base->data;
  pthread_mutex_destroy(&delegate->building);
  workers_destroy(delegate->workers);
  free_tuning(&delegate->options.tuning);
  free(delegate);
}

void edgekit_observe(LiteDelegate *base, EdgekitObserver observer) { ((Delegate *)base->data)->observer = observer; }

const char *edgekit_gpu_fallback(const LiteDelegate *base) {
  const Delegate *delegate = base->data;
  return *delegate->gpu_fallback ? delegate->gpu_fallback : NULL;
}

const EdgekitGpu *edgekit_gpu(const LiteDelegate *base) {
  const Delegate *delegate = base->data;
  return delegate->gpu.precision && !*delegate->gpu_fallback ? &delegate->gpu : NULL;
}
