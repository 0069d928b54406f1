// Records where each node of the main subgraph runs and, when asked, how long each step takes.
#pragma once

#include "libraries.h"

typedef enum { BY_LITERT, BY_XNNPACK, BY_EDGEKIT } Source;

typedef struct {
  Source source;
  int index;  // a node; for XNNPACK, a position among the operators of its partition
  char name[64];
  double milliseconds;
} Event;

typedef struct {
  int node, host;
  const char *kernel, *reason;
  char key[96], tiling[32];
} Verdict;

typedef struct {
  Source source;
  int node;
  const LiteInts *replaced;
} PlanEntry;

typedef struct {
  const LiteContext *main_subgraph;
  const LiteDelegate *edgekit;
  LiteDelegate probe;
  LiteProfiler profiler;
  int nested_ops;
  Verdict *verdicts;
  PlanEntry *plan;
  Event *events;
  int verdict_count, plan_count, event_count;
} Trace;

// Add `probe` to the interpreter after every other delegate, and set `profiler` on it to get events.
void trace_init(Trace *trace, const LiteDelegate *edgekit);
void trace_free(Trace *trace);
EdgekitObserver trace_observer(Trace *trace, bool with_events);

void print_placement(const Trace *trace);
void print_and_clear_events(Trace *trace);
