#include "gpu_partition.h"

#include <stdio.h>
#include <stdlib.h>

#include "gpu/launches.h"
#include "gpu/tiling.h"
#include "gpu_claim.h"

struct GpuPartition {
  Launches launches;
  const EdgekitObserver *observer;
  int first_node;
};

static const char *kernel_name(const GpuStep *step) {
  static const char *const NAMES[] = {
      [GPU_DENSE] = "dense/opencl",       [GPU_DEPTHWISE] = "depthwise/opencl",
      [GPU_MAX_POOL] = "max-pool/opencl", [GPU_AVERAGE_POOL] = "average-pool/opencl",
      [GPU_MEAN] = "mean/opencl",         [GPU_ELEMENTWISE] = "elementwise/opencl",
      [GPU_MATRIX] = "fc/opencl",         [GPU_SPARSE_MATRIX] = "sparse-fc/opencl",
  };
  if (!step) return "reshape/opencl";
  if (step->tiling.kernel != GPU_SPARSE) return NAMES[step->tiling.kernel];
  if (tap_count(step->layer.slide) == 1) return "conv1x1/opencl";
  const bool has_patterns = step->statistics.loops.taps[MAX_SIDE] && step->op->statistics.four_tap_share > 0.5;
  return has_patterns ? "pattern3x3/opencl" : "unstructured/opencl";
}

static void report_layers(const Delegate *delegate, const Graph *graph, const Gpu *gpu, const Schedule *schedule,
                          const Op **hosts) {
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++) {
    const Op *host = hosts[op - graph->ops];
    if (!host) continue;
    const GpuStep *step = NULL;
    for (int i = 0; i < schedule->step_count; i++)
      if (schedule->steps[i].op == host) step = &schedule->steps[i];
    const bool is_tiled = op == host && step && is_generated(step->tiling.kernel);
    const Label key = is_tiled ? gpu_layer_key(gpu, &delegate->options, op) : (Label){0};
    const Label tiling = is_tiled ? gpu_tiling_name(step->tiling) : (Label){0};
    delegate->observer.claimed(delegate->observer.data, graph->context,
                               &(EdgekitClaim){op->node, host->node, kernel_name(step), key.text, tiling.text});
  }
}

static bool compile(const Delegate *delegate, const Graph *graph, const LitePartition *nodes, bool avoids_images,
                    GpuPartition *partition) {
  const Options *options = &delegate->options;
  Gpu *gpu = &partition->launches.gpu;
  if (!open_gpu(gpu, &options->gpu, delegate->observer.timed)) return false;
  if (avoids_images) gpu->reads_images = false;
  Fused *layers = calloc((size_t)nodes->nodes->size, sizeof *layers);
  const Op **hosts = calloc((size_t)graph->op_count, sizeof *hosts);
  Schedule schedule = {0};
  const bool is_scheduled =
      layers && hosts &&
      make_schedule(&schedule, graph, nodes, layers, fuse_layers(graph, nodes, options, layers, hosts), gpu, options);
  const bool is_ready = is_scheduled ? prepare_launches(&partition->launches, &schedule, options->gpu.cache)
                                     : gpu_fails(gpu, OUT_OF_HOST_MEMORY);
  if (is_ready) partition->first_node = layers->op->node;
  if (is_ready && delegate->observer.claimed) report_layers(delegate, graph, gpu, &schedule, hosts);
  free_schedule(&schedule);
  free(layers);
  free(hosts);
  return is_ready;
}

// LiteRT may put the DENSIFY nodes in a partition of their own, which has nothing to do.
static void *adopt_partition(LiteContext *, const char *buffer, size_t) {
  const LitePartition *nodes = (const LitePartition *)buffer;
  Delegate *delegate = nodes->delegate->data;
  GpuPartition *partition = delegate->gpu_partition;
  if (!partition || !lite_ints_contain(nodes->nodes, partition->first_node)) return NULL;
  delegate->gpu_partition = NULL;
  return partition;
}

static void free_partition(LiteContext *, void *user_data) {
  GpuPartition *partition = user_data;
  if (partition) release_launches(&partition->launches);
  free(partition);
}

static LiteStatus prepare_partition(LiteContext *context, LiteNode *node) {
  const GpuPartition *partition = node->user_data;
  for (int i = 0; partition && i < partition->launches.copy_count; i++) {
    const Copy *copy = &partition->launches.copies[i];
    if (context->tensors[copy->tensor].bytes == copy->bytes) continue;
    context->report_error(context, "edgekit delegate: a tensor changed size after its layers were planned");
    return LITERT_ERROR;
  }
  return LITERT_OK;
}

static LiteStatus invoke_partition(LiteContext *context, LiteNode *node) {
  GpuPartition *partition = node->user_data;
  if (!partition || run_launches(&partition->launches, context, partition->observer)) return LITERT_OK;
  context->report_error(context, "edgekit delegate: %s", partition->launches.gpu.failure);
  return LITERT_ERROR;
}

static void fall_back(Delegate *delegate, const char *reason) {
  snprintf(delegate->gpu_fallback, sizeof delegate->gpu_fallback, "%s", reason);
  fprintf(stderr, "WARNING: edgekit delegate: running on the CPU, as %s\n", reason);
}

static LiteStatus take_partition(Delegate *delegate, Graph *graph, LiteInts *nodes, GpuPartition *partition) {
  static const LiteRegistration registration = {adopt_partition,  free_partition,           prepare_partition,
                                                invoke_partition, .custom_name = "edgekit", .version = 1};
  const char *reason;
  const LitePartition *claimed = claim_for_gpu(graph, nodes, &reason);
  // A subgraph that comes again, after a resize, overrules its own earlier outcome, but not another's.
  const bool speaks_for_all = !delegate->gpu_subgraph || delegate->gpu_subgraph == graph->context;
  if (!claimed) {
    if (speaks_for_all) fall_back(delegate, reason);
    return LITERT_OK;
  }
  if (speaks_for_all) *delegate->gpu_fallback = '\0';
  delegate->gpu_subgraph = graph->context;
  partition->observer = &delegate->observer;
  bool is_ready = compile(delegate, graph, claimed, false, partition);
  if (!is_ready && partition->launches.gpu.reads_images && delegate->options.gpu.reading == READ_AS_SUITS) {
    release_launches(&partition->launches);
    partition->launches = (Launches){0};
    is_ready = compile(delegate, graph, claimed, true, partition);
  }
  if (!is_ready) {
    fall_back(delegate, partition->launches.gpu.failure);
    return LITERT_OK;
  }
  delegate->gpu = partition->launches.gpu.about;
  return graph->context->replace_nodes(graph->context, registration, nodes, &delegate->base);
}

LiteStatus take_gpu_nodes(Delegate *delegate, LiteContext *context) {
  Graph graph;
  LiteInts *nodes = read_graph(context, true, &graph) ? malloc(sizeof *nodes + graph.op_count * sizeof(int)) : NULL;
  delegate->gpu_partition = calloc(1, sizeof(GpuPartition));
  LiteStatus status = LITERT_OK;
  if (nodes && delegate->gpu_partition) status = take_partition(delegate, &graph, nodes, delegate->gpu_partition);
  else fall_back(delegate, OUT_OF_HOST_MEMORY);
  free_partition(context, delegate->gpu_partition);
  delegate->gpu_partition = NULL;
  free(nodes);
  free_graph(&graph);
  return status;
}
