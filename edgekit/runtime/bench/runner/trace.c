#include "trace.h"

#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "events.h"
#include "output.h"

static const char *const SOURCE_NAMES[] = {"litert", "xnnpack", "edgekit"};

// Capacity is the next power of two, so it need not be stored.
static void *with_room(void *items, int count, size_t item_size) {
  if (count & (count - 1)) return items;
  return resize(items, (count ? 2 * (size_t)count : 1) * item_size);
}

#define APPEND(items, count, ...) \
  ((items) = with_room(items, count, sizeof *(items)), (items)[(count)++] = (typeof(*(items))){__VA_ARGS__})

// Subgraphs beyond the range of an int count as the last one within it. No report reads so far.
static int node_number(int64_t subgraph, int64_t index) {
  return (int)((subgraph < 2000 ? subgraph : 2000) * SUBGRAPH_STRIDE + index);
}

// LiteRT offers each delegate the subgraphs in order.
static int first_node(Trace *trace, const LiteContext *context) {
  int subgraph = 0;
  while (subgraph < trace->subgraph_count && trace->subgraphs[subgraph] != context) subgraph++;
  if (subgraph == trace->subgraph_count) APPEND(trace->subgraphs, trace->subgraph_count, context);
  return node_number(subgraph, 0);
}

static void on_claimed(void *data, const LiteContext *context, const EdgekitClaim *claim) {
  Trace *trace = data;
  const int first = first_node(trace, context);
  APPEND(trace->placements, trace->placement_count, first + claim->node, first + claim->root, claim->kernel, NULL);
  Placement *placement = &trace->placements[trace->placement_count - 1];
  snprintf(placement->key, sizeof placement->key, "%s", claim->key);
  snprintf(placement->tiling, sizeof placement->tiling, "%s", claim->tiling);
}

static void on_declined(void *data, const LiteContext *context, int node, const char *reason) {
  Trace *trace = data;
  node += first_node(trace, context);
  APPEND(trace->placements, trace->placement_count, node, node, NULL, reason);
}

static void on_timed(void *data, const LiteContext *context, int root, double milliseconds) {
  Trace *trace = data;
  if (!trace->nested_ops)
    add_event(SOURCE_NAMES[BY_EDGEKIT], root < 0 ? root : first_node(trace, context) + root, "", milliseconds);
}

// A delegate that takes nothing. Coming last, it sees the order in which LiteRT will run things.
static LiteStatus read_plan(LiteContext *context, LiteDelegate *probe) {
  Trace *trace = probe->data;
  LiteInts *order;
  const int first = first_node(trace, context);
  if (context->get_execution_plan(context, &order) != LITERT_OK) return LITERT_ERROR;
  // LiteRT may offer a subgraph again.
  int kept = 0;
  for (int i = 0; i < trace->plan_count; i++)
    if (trace->plan[i].first_node != first) trace->plan[kept++] = trace->plan[i];
  trace->plan_count = kept;
  for (int i = 0; i < order->size; i++) {
    LiteNode *node;
    LiteRegistration *registration;
    if (context->get_node(context, order->data[i], &node, &registration) != LITERT_OK) return LITERT_ERROR;
    const LitePartition *partition = registration->builtin_code == LITERT_DELEGATE ? node->options : NULL;
    const Source source = !partition ? BY_LITERT : partition->delegate == trace->edgekit ? BY_EDGEKIT : BY_XNNPACK;
    APPEND(trace->plan, trace->plan_count, source, first, first + order->data[i], partition ? partition->nodes : NULL);
  }
  return LITERT_OK;
}

enum { OWN_EVENT = 1, NESTED_EVENT, NO_EVENT };

// An op that runs another subgraph counts as one, with all that happens inside it.
static uint32_t begin_op(LiteProfiler *profiler, const char *name, int64_t index, int64_t subgraph) {
  Trace *trace = profiler->data;
  const int node = node_number(subgraph, index);
  for (int i = 0; i < trace->plan_count && !trace->nested_ops; i++)
    if (trace->plan[i].node == node && trace->plan[i].replaced) return NO_EVENT;
  if (trace->nested_ops++) return NESTED_EVENT;
  trace->op_node = node;
  trace->op_name = name;
  trace->op_start = now_milliseconds();
  return OWN_EVENT;
}

static void end_op(LiteProfiler *profiler, uint32_t handle) {
  Trace *trace = profiler->data;
  if (handle == NO_EVENT) return;
  trace->nested_ops--;
  if (handle == OWN_EVENT)
    add_event(SOURCE_NAMES[BY_LITERT], trace->op_node, trace->op_name, now_milliseconds() - trace->op_start);
}

static void timed_op(LiteProfiler *profiler, const char *name, uint64_t microseconds, int64_t position, int64_t) {
  Trace *trace = profiler->data;
  if (!trace->nested_ops) add_event(SOURCE_NAMES[BY_XNNPACK], (int)position, name, (double)microseconds / 1e3);
}

static void ignore_event(LiteProfiler *, const char *, uint64_t) {}
static void ignore_op_event(LiteProfiler *, const char *, int64_t, int64_t, uint64_t) {}
static void ignore_settings(LiteProfiler *, const char *, const void *) {}

void trace_init(Trace *trace, const LiteDelegate *edgekit) {
  *trace = (Trace){
      .edgekit = edgekit,
      .probe = {.data = trace, .prepare = read_plan, .flags = LITERT_ALLOW_DYNAMIC_TENSORS},
      .profiler = {trace, ignore_event, ignore_op_event, ignore_settings, begin_op, end_op, timed_op},
  };
}

void trace_free(Trace *trace) {
  free(trace->placements);
  free(trace->plan);
  free(trace->subgraphs);
}

EdgekitObserver trace_observer(Trace *trace, bool with_events) {
  return (EdgekitObserver){trace, on_claimed, on_declined, with_events ? on_timed : NULL};
}

void print_placement(const Trace *trace) {
  fprintf(replies, "\"plan\": [");
  for (int i = 0; i < trace->plan_count; i++) {
    const PlanEntry *entry = &trace->plan[i];
    fprintf(replies, "%s{\"source\": \"%s\", \"nodes\": [", i ? ", " : "", SOURCE_NAMES[entry->source]);
    if (!entry->replaced) fprintf(replies, "%d", entry->node);
    for (int j = 0; entry->replaced && j < entry->replaced->size; j++)
      fprintf(replies, "%s%d", j ? ", " : "", entry->first_node + entry->replaced->data[j]);
    fprintf(replies, "]}");
  }
  fprintf(replies, "], \"verdicts\": [");
  for (int i = 0; i < trace->placement_count; i++) {
    const Placement *placement = &trace->placements[i];
    fprintf(replies, "%s{\"node\": %d, \"host\": %d, \"%s\": ", i ? ", " : "", placement->node, placement->root,
            placement->kernel ? "kernel" : "reason");
    print_json_string(placement->kernel ? placement->kernel : placement->reason);
    if (*placement->key) fprintf(replies, ", \"key\": \"%s\", \"tiling\": \"%s\"", placement->key, placement->tiling);
    fputc('}', replies);
  }
  fputc(']', replies);
}
