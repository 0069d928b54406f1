// Everything that one partition needs to run: its steps, their packed weights and their memory.
#pragma once

#include "../kernels/packing.h"
#include "fusion.h"

enum { NO_BUFFER = -1, NO_NODE = -1 };

// One tensor in one layout.
typedef struct {
  int tensor;
  int batch;
  Extent extent;
  Layout layout;
  bool is_external;  // LiteRT's own memory, and not the arena's
  int first_step, last_step;
  size_t offset;
} Buffer;

typedef enum {
  STEP_VECTOR_CONV,
  STEP_REFERENCE_CONV,
  STEP_MAX_POOL,
  STEP_ADD_AND_CLAMP,
  STEP_TO_PATCHES,
  STEP_FROM_PATCHES,
} StepKind;

typedef struct {
  StepKind kind;
  int node;
  int input, addend, output;  // buffers
  int tasks;
  Layer layer;  // its `op` is gone once the plan is built
  PackedConv *packed;
  Filters filters;
} Step;

typedef struct {
  const Variant *variant;
  Step *steps;
  int step_count;
  Buffer *buffers;
  int buffer_count;
  float *arena;
  size_t scratch_offset, scratch_floats;  // one scratch for each thread, at the end of the arena
} Plan;

// Null if memory runs out.
Plan *build_plan(const Graph *graph, const LitePartition *partition, const Layer *layers, int layer_count,
                 const Variant *variant, int threads);
void free_plan(Plan *plan);

// Whether LiteRT's tensors still have the sizes that the plan was built for.
bool plan_matches_tensors(const Plan *plan, const LiteContext *context);
