// Records where each node runs and, when asked, how long each step takes.
#pragma once

#include "libraries.h"

// A node's number is its index, plus this for each subgraph before its own.
enum { SUBGRAPH_STRIDE = 1000000 };

typedef enum { BY_LITERT, BY_XNNPACK, BY_EDGEKIT } Source;

typedef struct {
  int node, root;
  const char *kernel, *reason;
  char key[96], tiling[32];
} Placement;

typedef struct {
  Source source;
  int first_node, node;
  const LiteInts *replaced;
} PlanEntry;

typedef struct {
  const LiteContext **subgraphs;
  const LiteDelegate *edgekit;
  LiteDelegate probe;
  LiteProfiler profiler;
  int nested_ops;
  double op_start;
  int op_node;
  const char *op_name;
  Placement *placements;
  PlanEntry *plan;
  int subgraph_count, placement_count, plan_count;
} Trace;

// Add `probe` to the interpreter after every other delegate, and set `profiler` on it to get events.
void trace_init(Trace *trace, const LiteDelegate *edgekit);
void trace_free(Trace *trace);
EdgekitObserver trace_observer(Trace *trace, bool with_events);

// As members of an object.
void print_placement(const Trace *trace);
