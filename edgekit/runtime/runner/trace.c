#include "trace.h"

#include <stdio.h>
#include <stdlib.h>

#include "../clock.h"
#include "output.h"

static const char *const SOURCE_NAMES[] = {"litert", "xnnpack", "edgekit"};

// Capacity is the next power of two, so it need not be stored.
static void *with_room(void *items, int count, size_t item_size) {
  if (count & (count - 1)) return items;
  return resize(items, (count ? 2 * (size_t)count : 1) * item_size);
}

#define APPEND(items, count, ...) \
  ((items) = with_room(items, count, sizeof *(items)), (items)[(count)++] = (typeof(*(items))){__VA_ARGS__})

// LiteRT offers each delegate the main subgraph first.
static bool is_main(Trace *trace, const LiteContext *context) {
  if (!trace->main_subgraph) trace->main_subgraph = context;
  return context == trace->main_subgraph;
}

static void add_event(Trace *trace, Source source, int64_t index, const char *name, double milliseconds) {
  APPEND(trace->events, trace->event_count, source, (int)index, .milliseconds = milliseconds);
  Event *event = &trace->events[trace->event_count - 1];
  snprintf(event->name, sizeof event->name, "%s", name);
}

static void on_claimed(void *data, const LiteContext *context, const EdgekitClaim *claim) {
  Trace *trace = data;
  if (!is_main(trace, context)) return;
  APPEND(trace->verdicts, trace->verdict_count, claim->node, claim->host, claim->kernel, NULL);
  Verdict *verdict = &trace->verdicts[trace->verdict_count - 1];
  snprintf(verdict->key, sizeof verdict->key, "%s", claim->key);
  snprintf(verdict->tiling, sizeof verdict->tiling, "%s", claim->tiling);
}

static void on_declined(void *data, const LiteContext *context, int node, const char *reason) {
  Trace *trace = data;
  if (is_main(trace, context)) APPEND(trace->verdicts, trace->verdict_count, node, node, NULL, reason);
}

static void on_timed(void *data, const LiteContext *context, int host, double milliseconds) {
  if (is_main(data, context)) add_event(data, BY_EDGEKIT, host, "", milliseconds);
}

// A delegate that takes nothing. Coming last, it sees the order in which LiteRT will run things.
static LiteStatus read_plan(LiteContext *context, LiteDelegate *probe) {
  Trace *trace = probe->data;
  LiteInts *order;
  if (!is_main(trace, context)) return LITERT_OK;
  if (context->get_execution_plan(context, &order) != LITERT_OK) return LITERT_ERROR;
  trace->plan_count = 0;
  for (int i = 0; i < order->size; i++) {
    LiteNode *node;
    LiteRegistration *registration;
    if (context->get_node(context, order->data[i], &node, &registration) != LITERT_OK) return LITERT_ERROR;
    const LitePartition *partition = registration->builtin_code == LITERT_DELEGATE ? node->options : NULL;
    const Source source = !partition ? BY_LITERT : partition->delegate == trace->edgekit ? BY_EDGEKIT : BY_XNNPACK;
    APPEND(trace->plan, trace->plan_count, source, order->data[i], partition ? partition->nodes : NULL);
  }
  return LITERT_OK;
}

enum { NO_EVENT = UINT32_MAX - 1, NESTED_EVENT = UINT32_MAX - 2 };

// An op that runs another subgraph counts as one, with all that happens inside it.
static uint32_t begin_op(LiteProfiler *profiler, const char *name, int64_t node, int64_t) {
  Trace *trace = profiler->data;
  for (int i = 0; i < trace->plan_count && !trace->nested_ops; i++)
    if (trace->plan[i].node == node && trace->plan[i].replaced) return NO_EVENT;
  if (trace->nested_ops++) return NESTED_EVENT;
  add_event(trace, BY_LITERT, node, name, 0);
  trace->events[trace->event_count - 1].milliseconds = -now_milliseconds();
  return (uint32_t)trace->event_count - 1;
}

static void end_op(LiteProfiler *profiler, uint32_t handle) {
  Trace *trace = profiler->data;
  if (handle == NO_EVENT) return;
  trace->nested_ops--;
  if (handle != NESTED_EVENT) trace->events[handle].milliseconds += now_milliseconds();
}

static void timed_op(LiteProfiler *profiler, const char *name, uint64_t microseconds, int64_t position, int64_t) {
  Trace *trace = profiler->data;
  if (!trace->nested_ops) add_event(trace, BY_XNNPACK, position, name, (double)microseconds / 1e3);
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
  free(trace->verdicts);
  free(trace->plan);
  free(trace->events);
}

EdgekitObserver trace_observer(Trace *trace, bool with_events) {
  return (EdgekitObserver){trace, on_claimed, on_declined, with_events ? on_timed : NULL};
}

void print_placement(const Trace *trace) {
  fprintf(replies, "{\"plan\": [");
  for (int i = 0; i < trace->plan_count; i++) {
    const PlanEntry *entry = &trace->plan[i];
    fprintf(replies, "%s{\"source\": \"%s\", \"nodes\": [", i ? ", " : "", SOURCE_NAMES[entry->source]);
    if (!entry->replaced) fprintf(replies, "%d", entry->node);
    for (int j = 0; entry->replaced && j < entry->replaced->size; j++)
      fprintf(replies, "%s%d", j ? ", " : "", entry->replaced->data[j]);
    fprintf(replies, "]}");
  }
  fprintf(replies, "], \"verdicts\": [");
  for (int i = 0; i < trace->verdict_count; i++) {
    const Verdict *verdict = &trace->verdicts[i];
    fprintf(replies, "%s{\"node\": %d, \"host\": %d, \"%s\": ", i ? ", " : "", verdict->node, verdict->host,
            verdict->kernel ? "kernel" : "reason");
    print_json_string(verdict->kernel ? verdict->kernel : verdict->reason);
    if (*verdict->key) fprintf(replies, ", \"key\": \"%s\", \"tiling\": \"%s\"", verdict->key, verdict->tiling);
    fputc('}', replies);
  }
  fprintf(replies, "]}");
}

void print_and_clear_events(Trace *trace) {
  fputc('[', replies);
  for (int i = 0; i < trace->event_count; i++) {
    const Event *event = &trace->events[i];
    print_event(i, SOURCE_NAMES[event->source], event->index, event->milliseconds, event->name);
  }
  fputc(']', replies);
  trace->event_count = 0;
}
