#include "kernels.h"

#include <stdlib.h>

#include "depth_first.h"
#include "ops/steps.h"

static const double CALL_COST = 200;

typedef struct {
  Layout input, output, result;
  double cost;  // of the node, and of the cheapest way to run all that hangs under it
} Choice;

typedef struct {
  int parent, parent_read, count;
  Choice *choices;
} Branch;

static const Kernel *producer_in_patches(const Kernel *kernels, const Graph *graph, int tensor) {
  const int producer = tensor == NO_TENSOR ? NO_NODE : graph->tensors[tensor].producer;
  if (producer == NO_NODE || !kernels[producer].method) return NULL;
  const Method *method = kernels[producer].method;
  return method == &op_of(kernels[producer].node)->patches && !method->reduces ? &kernels[producer] : NULL;
}

static bool reads_image(const Node *node, int read) {
  if (read < node->input_count) return !read || !op_of(node)->patches.reads_one_in_patches;
  return reads_pixels(&node->steps[read - node->input_count]);
}

// Which of the node's reads is the first to be in patches, or -1.
static int first_in_patches(const Kernel *kernels, const Graph *graph, const Node *node) {
  for (int read = 0; read < read_count(node); read++)
    if (reads_image(node, read) && producer_in_patches(kernels, graph, tensor_read(node, read))) return read;
  return -1;
}

static const Method *method_for(const Graph *graph, const Node *node, const Options *options, bool follows_patches) {
  const Op *op = op_of(node);
  if (!options->floats->lanes) return &op->reference;
  const bool may_go_by_patches = follows_patches || op->seeks_patches;
  if (op->patches.run && (!op->suits_patches || (may_go_by_patches && op->suits_patches(graph, node))))
    return &op->patches;
  return op->channel_last.run ? &op->channel_last : &op->reference;
}

static bool goes_by_patches(const Kernel *kernel) { return kernel->method == &op_of(kernel->node)->patches; }

static Kernel start_kernel(const Graph *graph, const Node *node, const Method *method, const Options *options) {
  const bool as_int8 = output_of(graph, node)->type == TYPE_INT8;
  Kernel kernel = {graph, node, method, .name = op_of(node)->name};
  kernel.variant = as_int8 ? options->int8 : goes_by_patches(&kernel) ? options->floats : options->fp32;
  kernel.layer = layer_of(graph, node, method->layer_steps == CLAMPS_AND_AN_ADDITION);
  if (method->layer_steps == NO_STEPS) kernel.layer.step_count = 0;
  if (method->reduces) kernel.layer.output = kernel.layer.input;
  return kernel;
}

static void price(Kernel *kernel, Layout layout) {
  const Tensor *output = kernel_output(kernel);
  const Method *method = kernel->method;
  double vectors = vector_count(kernel->variant, output), images = 1;
  if (is_patches(layout)) {
    kernel->tiling = layouts_around(&kernel->layer, layout);
    images = kernel_input(kernel)->dims[0];
    if (!method->reduces) vectors = images * patch_vectors(kernel, layout);
  }
  const double own = method->cost ? method->cost(kernel) : copy_cost(kernel->variant, output);
  kernel->tiling.cost = images * (own + CALL_COST) + steps_cost(kernel, kernel->layer.step_count, vectors);
  if (method->reduces) kernel->tiling.result = CHANNEL_LAST;
}

double least_cost(const Graph *graph, const Node *node, const Options *options) {
  Kernel kernel = start_kernel(graph, node, &op_of(node)->patches, options);
  Layout layouts[MAX_LAYOUTS];
  double least = INFINITY;
  for (int i = list_layouts(kernel.variant, &kernel.layer, false, layouts) - 1; i >= 0; i--) {
    price(&kernel, layouts[i]);
    if (kernel.tiling.cost < least) least = kernel.tiling.cost;
  }
  return least;
}

static Layout wanted(const Node *node, int read, Layout input, Layout output, Layout result) {
  if (read < node->input_count) return reads_image(node, read) ? input : CHANNEL_LAST;
  return is_patches(result) && reads_image(node, read) ? output : CHANNEL_LAST;
}

Layout layout_read(const Kernel *kernel, int read) {
  return wanted(kernel->node, read, kernel->tiling.input, kernel->tiling.output, kernel->tiling.result);
}

static double changing_cost(const Kernel *kernel, int read, Layout from, Layout to) {
  if (same_layout(from, to)) return 0;
  const Tensor *tensor = &kernel->graph->tensors[tensor_read(kernel->node, read)];
  return (is_patches(from) + is_patches(to)) * conversion_cost(kernel->variant, tensor);
}

static double inputs_cost(const Kernel *kernels, const Kernel *kernel, const Choice *choice) {
  double cost = 0;
  for (int read = 0; read < read_count(kernel->node); read++) {
    const int tensor = tensor_read(kernel->node, read);
    if (tensor == NO_TENSOR) continue;
    const Kernel *producer = producer_in_patches(kernels, kernel->graph, tensor);
    cost += changing_cost(kernel, read, producer ? producer->tiling.result : CHANNEL_LAST,
                          wanted(kernel->node, read, choice->input, choice->output, choice->result));
  }
  return cost;
}

double conversions_cost(const Kernel *kernels, const Kernel *kernel) {
  return inputs_cost(kernels, kernel, &(Choice){kernel->tiling.input, kernel->tiling.output, kernel->tiling.result});
}

static bool list_choices(Pool *pool, Kernel *kernel, Branch *branch) {
  Layout layouts[MAX_LAYOUTS];
  branch->count = list_layouts(kernel->variant, &kernel->layer, op_of(kernel->node)->keeps_rows_apart, layouts);
  branch->choices = POOL_ARRAY(pool, Choice, branch->count);
  for (int i = 0; branch->choices && i < branch->count; i++) {
    price(kernel, layouts[i]);
    const Tiling *tiling = &kernel->tiling;
    branch->choices[i] = (Choice){tiling->input, tiling->output, tiling->result, tiling->cost + memory_cost(kernel)};
  }
  return branch->choices;
}

static void add_to_parent(const Kernel *kernel, const Branch *branch, Branch *parent) {
  for (Choice *above = parent->choices; above < parent->choices + parent->count; above++) {
    double least = INFINITY;
    for (const Choice *own = branch->choices; own < branch->choices + branch->count; own++) {
      const Layout layout = wanted(kernel->node, branch->parent_read, own->input, own->output, own->result);
      const double cost = own->cost + changing_cost(kernel, branch->parent_read, above->result, layout);
      if (cost < least) least = cost;
    }
    above->cost += least;
  }
}

static Layout cheapest_choice(const Kernel *kernels, const Kernel *kernel, const Branch *branch) {
  Layout best = CHANNEL_LAST;
  double least = INFINITY;
  for (int i = 0; i < branch->count; i++) {
    const Choice *choice = &branch->choices[i];
    const double cost = choice->cost + inputs_cost(kernels, kernel, choice);
    if (cost < least) least = cost, best = choice->output;
  }
  return best;
}

static bool choose_layouts(const Graph *graph, Kernel *kernels, Pool *pool) {
  Branch *branches = POOL_ARRAY(pool, Branch, graph->node_count);
  if (!branches) return false;
  for (int i = 0; i < graph->node_count; i++) {
    branches[i].parent = NO_NODE;
    if (!kernels[i].method || !goes_by_patches(&kernels[i])) continue;
    if (!list_choices(pool, &kernels[i], &branches[i])) return false;
    const int read = branches[i].parent_read = first_in_patches(kernels, graph, &graph->nodes[i]);
    if (read >= 0) branches[i].parent = graph->tensors[tensor_read(&graph->nodes[i], read)].producer;
  }
  for (int i = graph->node_count - 1; i >= 0; i--)
    if (branches[i].parent != NO_NODE) add_to_parent(&kernels[i], &branches[i], &branches[branches[i].parent]);
  for (int i = 0; i < graph->node_count; i++)
    if (kernels[i].method) price(&kernels[i], cheapest_choice(kernels, &kernels[i], &branches[i]));
  return true;
}

Kernel *choose_kernels(const Graph *graph, const Options *options) {
  Kernel *kernels = calloc((size_t)graph->node_count + 1, sizeof *kernels);
  if (!kernels) return NULL;
  for (int i = 0; i < graph->node_count; i++) {
    const Node *node = &graph->nodes[i];
    if (node->kind == OP_UNSUPPORTED) continue;
    const Method *method = method_for(graph, node, options, first_in_patches(kernels, graph, node) >= 0);
    kernels[i] = start_kernel(graph, node, method, options);
  }
  Pool pool = {0};
  const bool is_chosen = !options->floats->lanes || choose_layouts(graph, kernels, &pool);
  pool_free(&pool);
  if (!is_chosen) free(kernels);
  return is_chosen ? kernels : NULL;
}
