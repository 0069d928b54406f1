#include "claims.h"

#include "gpu/ops.h"
#include "partition.h"
#include "planner/placement.h"
#include "reader.h"

static bool read_whole(Subgraph *subgraph, Graph *graph) {
  return read_graph(subgraph, subgraph->order, subgraph->outputs, has_open_sizes(subgraph), graph);
}

static void report_declined(const Subgraph *subgraph, const Graph *graph) {
  const EdgekitObserver *observer = &subgraph->delegate->observer;
  const Source *source = graph->sources;
  for (int i = 0; observer->declined && i < subgraph->order->size; i++) {
    const HostNode *node = &subgraph->nodes[subgraph->order->data[i]];
    const char *reason =
        unpacks_constant(subgraph, node) ? "another layer needs these weights dense" : source++->reason;
    if (!node->is_claimed && node->code != LITERT_DELEGATE)
      observer->declined(observer->data, subgraph->context, subgraph->order->data[i], reason);
  }
}

// Each partition reads its nodes again, and need not sample their weights again.
static void keep_statistics(Subgraph *subgraph, const Graph *graph) {
  for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    Statistics *kept = node->statistics ? POOL_ARRAY(&subgraph->pool, Statistics, 1) : NULL;
    if (kept) *kept = *node->statistics, subgraph->nodes[host_node(graph, node)].statistics = kept;
  }
}

LiteStatus take_cpu_nodes(Subgraph *subgraph) {
  Graph graph;
  LiteInts *nodes = NULL;
  if (read_whole(subgraph, &graph) && place_nodes(&graph, &subgraph->delegate->options)) {
    for (const Source *source = graph.sources; source < graph.sources + graph.source_count; source++)
      subgraph->nodes[source->id].is_claimed = !source->reason;
    keep_statistics(subgraph, &graph);
    if ((nodes = list_claimed(subgraph))) report_declined(subgraph, &graph);
  }
  free_graph(&graph);
  return nodes ? replace_nodes(subgraph, nodes) : LITERT_ERROR;
}

// `work` is by node.
static const LitePartition *heaviest_partition(Subgraph *subgraph, const double *work, LiteInts **nodes, double *most) {
  LitePartition *partitions, *heaviest = NULL;
  int count;
  if (!(*nodes = list_claimed(subgraph)) ||
      subgraph->context->preview_partitions(subgraph->context, *nodes, &partitions, &count) != LITERT_OK)
    return NULL;
  *most = 0;
  for (LitePartition *partition = partitions; partition < partitions + count; partition++) {
    double total = 0;
    for (int i = 0; i < partition->nodes->size; i++) total += work[subgraph->nodes[partition->nodes->data[i]].position];
    if (total > *most) *most = total, heaviest = partition;
  }
  return heaviest;
}

// Keeps only what the partition has, and returns whether that is less than before.
static bool keep_only(Subgraph *subgraph, const LiteInts *claimed, const LitePartition *partition) {
  int dropped = 0;
  for (int i = 0; i < claimed->size; i++) {
    HostNode *node = &subgraph->nodes[claimed->data[i]];
    dropped += !unpacks_constant(subgraph, node);
    node->is_claimed = false;
  }
  for (int i = 0; i < partition->nodes->size; i++) {
    HostNode *node = &subgraph->nodes[partition->nodes->data[i]];
    dropped -= !unpacks_constant(subgraph, node);
    node->is_claimed = true;
  }
  return dropped;
}

// Returns the partition as LiteRT would cut it, until LiteRT is next asked; or null, and then `reason` says why.
static const LitePartition *claim_for_gpu(Subgraph *subgraph, Graph *graph, LiteInts **nodes, const char **reason) {
  double *work = POOL_ARRAY(&graph->pool, double, subgraph->order->size), all_work = 0, most = 0;
  if (!work) return NULL;
  for (int i = 0; i < graph->source_count; i++) subgraph->nodes[graph->sources[i].id].is_claimed = true;
  for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    subgraph->nodes[host_node(graph, node)].is_claimed &= runs_on_gpu(graph, node);
  for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const HostNode *host = &subgraph->nodes[host_node(graph, node)];
    const double own = host->is_claimed ? multiply_adds(graph, node) : 0;
    work[host->position] += own, all_work += own;
  }
  const LitePartition *partition;
  do partition = heaviest_partition(subgraph, work, nodes, &most);
  while (partition && keep_only(subgraph, *nodes, partition));
  *reason = partition ? "ops that have no GPU kernel cut the model into parts, none with half of its work"
                      : "the GPU kernels cover no layer with weights: they are for float32 and a batch of one";
  // keep_only has let go of the nodes that unpack constants in a partition of their own.
  return partition && 2 * most >= all_work && (*nodes = list_claimed(subgraph)) ? partition : NULL;
}

LiteStatus take_gpu_nodes(Subgraph *subgraph) {
  Delegate *delegate = subgraph->delegate;
  Graph graph;
  LiteInts *nodes = NULL;
  const char *reason = OUT_OF_HOST_MEMORY;
  const LitePartition *claimed = read_whole(subgraph, &graph) ? claim_for_gpu(subgraph, &graph, &nodes, &reason) : NULL;
  free_graph(&graph);
  // One subgraph with nothing for the GPU does not speak for another that has something.
  const bool speaks_for_all = !delegate->gpu_subgraph || delegate->gpu_subgraph == subgraph->context;
  if (!claimed) {
    if (speaks_for_all) fall_back(delegate, reason);
    return LITERT_OK;
  }
  if (speaks_for_all) delegate->gpu_subgraph = subgraph->context;
  Partition *partition = delegate->gpu_partition = create_partition(subgraph, claimed, true);
  if (!partition) fall_back(delegate, OUT_OF_HOST_MEMORY);
  const bool is_ready = partition && (graph.has_open_sizes || plan_on_gpu(partition));
  const LiteStatus status = is_ready ? replace_nodes(subgraph, nodes) : LITERT_OK;
  destroy_partition(delegate->gpu_partition);
  delegate->gpu_partition = NULL;
  return status;
}
