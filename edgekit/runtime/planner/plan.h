// Everything that one partition needs to run: its steps, their packed weights and their memory.
#pragma once

#include "cpu/packing.h"
#include "fusion.h"
#include "options.h"

enum { NO_BUFFER = -1, NO_NODE = EDGEKIT_LAYOUT_CHANGE };

// One tensor in one layout.
typedef struct {
  int tensor;
  int batch;
  Extent extent;
  Layout layout;
  size_t bytes;      // of one image
  bool is_external;  // LiteRT's own memory, and not the arena's
  int first_step, last_step;
  size_t offset;
} Buffer;

typedef enum { STEP_CONVOLVE, STEP_CHANNELWISE, STEP_REFERENCE, STEP_TO_PATCHES, STEP_FROM_PATCHES } StepKind;

typedef struct {
  StepKind kind;
  const Variant *variant;
  int node;
  int input, residual, output;  // buffers
  int tasks;
  PackedLayer *packed;
  Layer layer;  // these two are for the reference kernel
  Weights weights;
} Step;

typedef struct {
  Step *steps;
  int step_count;
  Buffer *buffers;
  int buffer_count;
  size_t arena_bytes;
  size_t scratch_offset, scratch_bytes;  // one scratch for each thread, at the end of the arena
} Plan;

// Null if memory runs out.
Plan *build_plan(const Graph *graph, const LitePartition *partition, const Fused *layers, int layer_count,
                 const Options *options, int threads);
void free_plan(Plan *plan);

// Whether LiteRT's tensors still have the sizes that the plan was built for.
bool plan_matches_tensors(const Plan *plan, const LiteContext *context);
