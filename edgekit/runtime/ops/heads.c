// Between tokens, an image one row high, and heads, an image with a row for each. Head h has the tokens' channels from
// starts[3] + h * strides[1] on. Only the planner makes these two ops (planner/heads.h), so they have nothing to check.
#include <string.h>

#include "copying.h"

static bool splits(const Node *node) { return node->kind == OP_split_heads; }
static const Tensor *heads_of(const Graph *graph, const Node *node) {
  return splits(node) ? output_of(graph, node) : input_of(graph, node);
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Node *node = kernel->node;
  Box box = box_of(heads_of(kernel->graph, node));
  ptrdiff_t *of_tokens = splits(node) ? box.from : box.to;
  of_tokens[1] = node->strides[1];
  of_tokens[2] = (splits(node) ? kernel->layer.input : kernel->layer.output).channels;
  copy_box(box, operands->output.data, operands->input.data + node->starts[3] * box.element_bytes, task, kernel->tasks);
}

static bool suits_patches(const Graph *graph, const Node *node) {
  return starts_unit(graph, node, node->starts[3]) && starts_unit(graph, node, node->strides[1]);
}

static double host_cost(const Kernel *kernel) { return 2 * copy_cost(kernel->variant, kernel_output(kernel)); }

static double cost(Kernel *kernel) {
  Tiling *tiling = &kernel->tiling;
  tiling->input.patch_height = kernel->layer.input.height;
  tiling->result.patch_height = tiling->output.patch_height = kernel->layer.output.height;
  return planes_cost(kernel);
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Node *node = kernel->node;
  const Extent extent = extent_of(heads_of(kernel->graph, node));
  const View tokens = splits(node) ? operands->input : operands->output,
             heads = splits(node) ? operands->output : operands->input;
  const size_t bytes = (size_t)kernel->tiling.output.patch_width * kernel->variant->vector_bytes;
  const bool as_int8 = is_int8(&kernel->layer);
  const int units = unit_count(extent.channels, as_int8), end = share_start(units, task + 1, kernel->tasks);
  for (int unit = share_start(units, task, kernel->tasks); unit < end; unit++)
    for (int head = 0; head < extent.height; head++) {
      char *whole =
          tokens.data + (unit_count(node->starts[3] + head * node->strides[1], as_int8) + unit) * tokens.plane;
      char *part = heads.data + unit * heads.plane + head * bytes;
      memcpy(splits(node) ? part : whole, splits(node) ? whole : part, bytes);
    }
}

#define HEADS_OP(its_name)                                                                              \
  {                                                                                                     \
    .name = its_name, .host_cost = host_cost, .suits_patches = suits_patches, .keeps_rows_apart = true, \
    .reference = {.run = run_plainly}, .patches = {cost, .run = run}                                    \
  }

const Op split_heads_op = HEADS_OP("split-heads"), merge_heads_op = HEADS_OP("merge-heads");
