#include "partition.h"

#include <stdio.h>
#include <stdlib.h>

#include "gpu/ops.h"
#include "gpu/plan.h"
#include "planner/execute.h"
#include "reader.h"

Partition *create_partition(Subgraph *subgraph, const LitePartition *nodes, bool wants_gpu) {
  Partition *partition = calloc(1, sizeof *partition);
  if (!partition) return NULL;
  partition->subgraph = share_subgraph(subgraph);
  partition->wants_gpu = wants_gpu;
  partition->nodes = make_list(&partition->pool, nodes->nodes->size, nodes->nodes->data);
  partition->outputs = make_list(&partition->pool, nodes->outputs->size, nodes->outputs->data);
  if (partition->nodes && partition->outputs) return partition;
  destroy_partition(partition);
  return NULL;
}

static void forget_plan(Partition *partition) {
  release_launches(&partition->launches);
  free_plan(&partition->plan);
  free_graph(&partition->graph);
  partition->launches = (Launches){0};
  partition->plan = (Plan){0};
  partition->state = UNPLANNED;
}

void destroy_partition(Partition *partition) {
  if (!partition) return;
  forget_plan(partition);
  release_subgraph(partition->subgraph);
  pool_free(&partition->pool);
  free(partition);
}

// Returns why it cannot run at its present sizes, or null.
static const char *read_nodes(Partition *partition) {
  forget_plan(partition);
  Graph *graph = &partition->graph;
  if (!read_graph(partition->subgraph, partition->nodes, partition->outputs, false, graph)) return OUT_OF_MEMORY;
  for (int i = 0; i < graph->source_count; i++)
    if (graph->sources[i].reason) return graph->sources[i].reason;
  return NULL;
}

static void report_unpackers(const Subgraph *subgraph, int tensor, EdgekitClaim claim) {
  HostNode *node = unpacker_of(subgraph, tensor);
  if (!node || !node->is_claimed || node->is_reported) return;
  node->is_reported = true;
  report_unpackers(subgraph, node->inputs->data[0], claim);
  claim.node = (int)(node - subgraph->nodes);
  subgraph->delegate->observer.claimed(subgraph->delegate->observer.data, subgraph->context, &claim);
}

static void report(const Partition *partition, const Placed *placed) {
  const Subgraph *subgraph = partition->subgraph;
  const EdgekitObserver *observer = &subgraph->delegate->observer;
  const Graph *graph = &partition->graph;
  for (int source = 0; observer->claimed && source < graph->source_count; source++) {
    const int root = fusion_root(graph, source);
    EdgekitClaim claim = {graph->sources[source].id, graph->sources[root].id, placed[root].kernel, "", ""};
    const LiteInts *inputs = subgraph->nodes[claim.node].inputs;
    for (int i = 0; i < inputs->size; i++) report_unpackers(subgraph, inputs->data[i], claim);
    if (root == source) claim.key = placed[root].key.text, claim.tiling = placed[root].tiling.text;
    observer->claimed(observer->data, subgraph->context, &claim);
  }
}

void fall_back(Delegate *delegate, const char *reason) {
  snprintf(delegate->gpu_fallback, sizeof delegate->gpu_fallback, "%s", reason);
  fprintf(stderr, "WARNING: edgekit delegate: running on the CPU, as %s\n", reason);
}

bool plan_on_gpu(Partition *partition) {
  Delegate *delegate = partition->subgraph->delegate;
  Graph *graph = &partition->graph;
  const char *problem = read_nodes(partition);
  for (int i = 0; !problem && i < graph->node_count; i++)
    if (!runs_on_gpu(graph, &graph->nodes[i])) problem = "the GPU kernels are for float32 and a batch of one";
  Placed *placed = calloc((size_t)graph->source_count + 1, sizeof *placed);
  if (!placed) problem = OUT_OF_HOST_MEMORY;
  if (!problem && !build_gpu_plan(&partition->launches, graph, &delegate->options, delegate->observer.timed, placed))
    problem = partition->launches.gpu.failure;
  if (problem) {
    fall_back(delegate, problem);
  } else {
    // A subgraph that comes again, after a resize, overrules its own earlier outcome, but not another's.
    if (delegate->gpu_subgraph == partition->subgraph->context) *delegate->gpu_fallback = '\0';
    delegate->gpu = partition->launches.gpu.about;
    partition->state = ON_GPU;
    report(partition, placed);
  }
  free(placed);
  return !problem;
}

static const char *plan_on_cpu(Partition *partition) {
  Subgraph *subgraph = partition->subgraph;
  const char *problem = read_nodes(partition);
  if (problem || !subgraph->delegate->options.floats) return problem ?: "this CPU has neither AVX2 nor NEON";
  Placed *placed = calloc((size_t)partition->graph.source_count + 1, sizeof *placed);
  if (placed && build_plan(&partition->plan, &partition->graph, &subgraph->delegate->options) &&
      grow_arena(&subgraph->arena, partition->plan.arena_bytes)) {
    partition->state = ON_CPU;
    describe_plan(&partition->plan, placed);
    report(partition, placed);
  }
  free(placed);
  return partition->state == ON_CPU ? NULL : OUT_OF_MEMORY;
}

static bool has_planned_sizes(const Partition *partition) {
  const Graph *graph = &partition->graph;
  for (const Tensor *tensor = graph->tensors; partition->state && tensor < graph->tensors + graph->tensor_count;
       tensor++) {
    if (tensor->id == NO_TENSOR) continue;
    const Tensor now = describe_tensor(&partition->subgraph->context->tensors[tensor->id], tensor->id);
    if (!same_sides(&now, tensor)) return false;
  }
  return partition->state;
}

// LiteRT works out sizes only as far as the first tensor whose size depends on the data.
static bool follows_dynamic_tensor(const Partition *partition) {
  const Subgraph *subgraph = partition->subgraph;
  int end = 0;
  for (int i = 0; i < partition->nodes->size; i++)
    end = max_int(end, subgraph->nodes[partition->nodes->data[i]].position);
  for (int i = 0; i < end; i++) {
    const HostNode *node = &subgraph->nodes[subgraph->order->data[i]];
    for (int j = 0; !node->is_claimed && j < node->outputs->size; j++)
      if (node->outputs->data[j] != LITERT_NO_TENSOR &&
          subgraph->context->tensors[node->outputs->data[j]].allocation == LITERT_DYNAMIC)
        return true;
  }
  return false;
}

static const char *plan(Partition *partition) {
  Delegate *delegate = partition->subgraph->delegate;
  if (follows_dynamic_tensor(partition)) return "they come after a tensor whose size depends on the data";
  if (has_planned_sizes(partition)) return NULL;
  if (!partition->wants_gpu) return plan_on_cpu(partition);
  pthread_mutex_lock(&delegate->building);
  const bool is_on_gpu = plan_on_gpu(partition);
  pthread_mutex_unlock(&delegate->building);
  return is_on_gpu ? NULL : plan_on_cpu(partition);
}

static LiteStatus prepare(LiteContext *context, LiteNode *node) {
  Partition *partition = node->user_data;
  const char *problem = partition ? plan(partition) : OUT_OF_MEMORY;
  if (problem) {
    context->report_error(context, "edgekit delegate: cannot plan its layers: %s", problem);
    return LITERT_ERROR;
  }
  // Constants that are unpacked for another partition are never written, so LiteRT need not reserve them.
  for (int i = 0; i < partition->outputs->size; i++)
    if (unpacker_of(partition->subgraph, partition->outputs->data[i]))
      context->tensors[partition->outputs->data[i]].bytes = 0;
  return LITERT_OK;
}

static void *locate(void *subgraph, int tensor) { return ((Subgraph *)subgraph)->context->tensors[tensor].data; }

static void timed(void *data, int node, double milliseconds) {
  const Subgraph *subgraph = data;
  subgraph->delegate->observer.timed(subgraph->delegate->observer.data, subgraph->context, node, milliseconds);
}

static LiteStatus invoke(LiteContext *context, LiteNode *node) {
  Partition *partition = node->user_data;
  Subgraph *subgraph = partition->subgraph;
  const Host host = {subgraph, locate, subgraph->delegate->observer.timed ? timed : NULL};
  const bool is_on_gpu = partition->state == ON_GPU;
  char fault[FAULT_BYTES];
  if (is_on_gpu
          ? run_launches(&partition->launches, &host)
          : execute_plan(&partition->plan, arena_memory(&subgraph->arena), subgraph->delegate->workers, &host, fault))
    return LITERT_OK;
  context->report_error(context, "edgekit delegate: %s", is_on_gpu ? partition->launches.gpu.failure : fault);
  return LITERT_ERROR;
}

// LiteRT may put the nodes that unpack constants in a partition of their own, which has nothing to do.
static void *initialise(LiteContext *, const char *buffer, size_t) {
  const LitePartition *nodes = (const LitePartition *)buffer;
  Delegate *delegate = nodes->delegate->data;
  Partition *made = delegate->gpu_partition;
  for (int i = 0; made && i < nodes->nodes->size; i++)
    if (!unpacks_constant(delegate->subgraph, &delegate->subgraph->nodes[nodes->nodes->data[i]])) {
      delegate->gpu_partition = NULL;
      return made;
    }
  return create_partition(delegate->subgraph, nodes, false);
}

static void release(LiteContext *, void *partition) { destroy_partition(partition); }

LiteStatus replace_nodes(Subgraph *subgraph, const LiteInts *nodes) {
  static const LiteRegistration registration = {initialise,  release, prepare, invoke, .custom_name = "edgekit",
                                                .version = 1};
  subgraph->delegate->subgraph = subgraph;
  const LiteStatus status =
      subgraph->context->replace_nodes(subgraph->context, registration, nodes, &subgraph->delegate->base);
  subgraph->delegate->subgraph = NULL;
  return status;
}
