// Everything that one partition needs to run on the CPU: its kernels in order, their packed weights and their memory.
#pragma once

#include "buffers.h"
#include "depth_first.h"
#include "host.h"
#include "options.h"

// A kernel and its buffers.
typedef struct {
  Kernel *kernel;
  Buffer **reads, *output;  // as in graph.h; null for those that stay inside a chain
  View *inputs;             // room for each run's
} Binding;

// One kernel, or a chain of them that runs depth-first.
typedef struct Call Call;
struct Call {
  Binding members[CHAIN_LENGTH];  // a single kernel is the middle
  Chain *chain;
  int images;      // how often it runs
  bool is_shared;  // among the threads
  Call *next;
};

typedef struct {
  const Graph *graph;
  Kernel *kernels;  // by node
  Call *calls;
  bool uses_threads;
  size_t arena_bytes;
  size_t scratch_offset, scratch_bytes;  // one scratch for each thread, at the end of the arena
} Plan;

// Fuses the graph, all of whose nodes must be edgekit's, and packs weights into its pool. False if memory runs out.
// Free the plan either way, and before the graph.
bool build_plan(Plan *plan, Graph *graph, const Options *options);
void free_plan(Plan *plan);

// Fills in one for each of the graph's sources.
void describe_plan(const Plan *plan, Placed *placed);
