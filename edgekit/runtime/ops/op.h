// What an op provides: its rules, its cost, how to pack and run it on a CPU, and its plain reference.
#pragma once

#include "cpu/cost.h"

typedef struct Method Method;

// One node, as one method runs it.
typedef struct {
  const Graph *graph;
  const Node *node;
  const Method *method;
  const Variant *variant;
  Layer layer;
  Tiling tiling;    // all its layouts are channel-last unless the method is for patches
  bool uses_zeros;  // whether its cost falls with the sparsity of its weights
  int threads, ring_rows;

  // `prepare` may change these.
  const char *name;
  int tasks;
  size_t scratch_bytes;  // for each thread
  void *packed;
} Kernel;

// Where the planner can, it gives these tensors the same memory. The kernel copies those that it did not.
typedef enum {
  SHARES_NOTHING,
  OUTPUT_IN_INPUT,   // from the channel in `starts`
  INPUTS_IN_OUTPUT,  // end to end, from the channel in `starts`
} Sharing;

struct Method {
  // May refine the tiling. Without it, a method costs what a copy of its output does.
  double (*cost)(Kernel *);
  // False if memory runs out. May be null.
  bool (*prepare)(Kernel *, Pool *);
  void (*run)(const Kernel *, const Operands *, int task, void *scratch);
  // Some rows of every patch, which lets it run depth-first. May be null.
  void (*run_rows)(const Kernel *, const Operands *, int first, int end, void *scratch);
  // Which of the node's first steps its `layer` has. Methods in patches do the rest too, and others leave them.
  enum { NO_STEPS, A_CLAMP, CLAMPS_AND_AN_ADDITION } layer_steps;
  Sharing sharing;
  bool goes_by_image;         // of the batch, as all methods in patches do
  bool reduces;               // it reads patches, but its result is channel-last
  bool reads_one_in_patches;  // its other inputs are channel-last
};

typedef struct {
  const char *name;
  // Why edgekit cannot run the node, or null. The file may be damaged, so this is all that the kernels may assume.
  const char *(*check)(const Graph *, const Node *);
  // Appends the node in another form, or several nodes in its place. False if memory runs out. May be null.
  bool (*lower)(Graph *, Node);
  // XNNPACK's time without the steps. If this is null, it is that of a copy.
  double (*host_cost)(const Kernel *);
  enum { FUSES_NOTHING, FUSES_SMALL_OPERANDS, FUSES_ANY_OPERAND } fuses;
  // If this is set, the op goes by patches only where it says so, and either seeks them or has an input in them.
  bool (*suits_patches)(const Graph *, const Node *);
  bool seeks_patches;
  bool keeps_rows_apart;  // in its patches, all lanes are in one row of the image
  bool only_moves;        // values, so that in int8 its tensors have one scale
  // The reference is the specification. It also serves where neither of the others does.
  Method reference, channel_last, patches;
} Op;

#define DECLARE_OP(name) extern const Op name##_op;
OPS(DECLARE_OP)
#undef DECLARE_OP

const Op *op_of(const Node *node);

// The most that one node's lowering adds, beside itself.
enum { MOST_LOWERED_NODES = 1, MOST_LOWERED_TENSORS = 1 };

// Checks the node and appends it. Returns why it did not, or null.
const char *add_node(Graph *graph, Node node);

// Reasons that several ops give. Only BAD_SHAPE may change with the size of the model's input.
extern const char BAD_SHAPE[], NOT_AN_IMAGE[], OUT_OF_MEMORY[];

static inline Problem problem_of(const Kernel *kernel) {
  return (Problem){kernel->variant, &kernel->layer, kernel->node->statistics};
}

// Of an image with the output's channels.
static inline double patch_vectors(const Kernel *kernel, Layout layout) {
  return (double)patch_positions(layout) * unit_count(kernel->layer.output.channels, is_int8(&kernel->layer));
}

static inline const Tensor *kernel_input(const Kernel *kernel) { return input_of(kernel->graph, kernel->node); }
static inline const Tensor *kernel_output(const Kernel *kernel) { return output_of(kernel->graph, kernel->node); }

// For references: an element of a channel-last tensor as a real number, and the output's before the node's steps.
static inline double real_at(const Tensor *tensor, const char *data, size_t index) {
  return holds_int8(tensor) ? real_value((int8_t)data[index], tensor->quantisation) : ((const float *)data)[index];
}

static inline void put_result(const Kernel *kernel, char *data, size_t index, double real) {
  if (holds_int8(kernel_output(kernel))) data[index] = (char)quantise(real, kernel->layer.quantisation.result);
  else ((float *)data)[index] = (float)real;
}
