// The delegate as LiteRT sees it.
#include <stdlib.h>

#include "claim.h"
#include "execute.h"
#include "options.h"

typedef struct {
  LiteDelegate base;
  Options options;
  EdgekitObserver observer;
  Workers *workers;
  const Graph *graph;  // only while LiteRT replaces nodes, which is when it builds the partitions
} Delegate;

typedef struct {
  Delegate *delegate;
  Plan *plan;
} Partition;

static const char *kernel_name(const Op *op, const Variant *variant) {
  if (op->kind == OP_CONV) return op->slide.height == 1 ? variant->shortcut_kernel : variant->pattern_kernel;
  return op->kind == OP_MAX_POOL ? "max-pool" : "elementwise";
}

static Plan *compile(const Delegate *delegate, const LitePartition *nodes) {
  const Graph *graph = delegate->graph;
  const EdgekitObserver *observer = &delegate->observer;
  Layer *layers = calloc((size_t)nodes->nodes->size, sizeof *layers);
  const Op **hosts = calloc((size_t)graph->op_count, sizeof *hosts);
  Plan *plan = NULL;
  if (layers && hosts) {
    const int count = fuse_layers(graph, nodes, layers, hosts);
    plan = build_plan(graph, nodes, layers, count, delegate->options.variant, workers_count(delegate->workers));
    for (int i = 0; i < graph->op_count && observer->claimed; i++)
      if (hosts[i])
        observer->claimed(observer->data, graph->context, graph->ops[i].node, hosts[i]->node,
                          kernel_name(hosts[i], delegate->options.variant));
  }
  free(layers);
  free(hosts);
  return plan;
}

static void *create_partition(LiteContext *, const char *buffer, size_t) {
  const LitePartition *nodes = (const LitePartition *)buffer;
  Delegate *delegate = nodes->delegate->data;
  Partition *partition = malloc(sizeof *partition);
  if (partition) *partition = (Partition){delegate, compile(delegate, nodes)};
  return partition;
}

static void free_partition(LiteContext *, void *user_data) {
  Partition *partition = user_data;
  if (partition) free_plan(partition->plan);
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
  execute_plan(partition->plan, context, partition->delegate->workers, &partition->delegate->observer);
  return LITERT_OK;
}

// LiteRT calls this for each subgraph, and again after an input is resized.
static LiteStatus take_nodes(LiteContext *context, LiteDelegate *base) {
  static const LiteRegistration registration = {create_partition, free_partition,           prepare_partition,
                                                invoke_partition, .custom_name = "edgekit", .version = 1};
  Delegate *delegate = base->data;
  const Options *options = &delegate->options;
  if (!delegate->workers)
    delegate->workers = workers_create(options->threads ? options->threads : max_int(1, context->recommended_threads));

  Graph graph;
  LiteInts *nodes = read_graph(context, &graph) ? claim_nodes(&graph, options->variant, options->claims_all) : NULL;
  LiteStatus status = LITERT_ERROR;
  if (nodes && delegate->workers) {
    for (const Op *op = graph.ops; op < graph.ops + graph.op_count && delegate->observer.declined; op++)
      if (!op->is_claimed) delegate->observer.declined(delegate->observer.data, context, op->node, op->reason);
    delegate->graph = &graph;
    status = context->replace_nodes(context, registration, nodes, base);
    delegate->graph = NULL;
  }
  free(nodes);
  free_graph(&graph);
  return status;
}

LiteDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values, size_t count,
                                            void (*report_error)(const char *)) {
  char error[256] = "edgekit delegate: out of memory";
  Delegate *delegate = calloc(1, sizeof *delegate);
  // LiteRT's Python binding passes the count as an int, which leaves the upper bits undefined.
  if (delegate && parse_options(keys, values, (uint32_t)count, &delegate->options, error, sizeof error)) {
    delegate->base = (LiteDelegate){.data = delegate, .prepare = take_nodes};
    return &delegate->base;
  }
  free(delegate);
  if (report_error) report_error(error);
  return NULL;
}

void tflite_plugin_destroy_delegate(LiteDelegate *base) {
  if (!base) return;
  Delegate *delegate = base->data;
  workers_destroy(delegate->workers);
  free(delegate);
}

void edgekit_observe(LiteDelegate *base, EdgekitObserver observer) { ((Delegate *)base->data)->observer = observer; }
