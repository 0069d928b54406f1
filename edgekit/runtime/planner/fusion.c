#include "fusion.h"

#include "heads.h"
#include "images.h"
#include "kernels.h"
#include "ops/function.h"
#include "rewrites.h"
#include "spelling.h"

static bool can_take(const Graph *graph, const Node *root, const Step *step) {
  // A clamp gives the same before a max-pool as after it.
  if (root->pools) return step->function == FUNCTION_clamp;
  if (op_of(root)->fuses == FUSES_SMALL_OPERANDS) return !reads_pixels(step);
  const bool needs_channel_last = step->broadcast == OTHER_BROADCAST && is_image(output_of(graph, root));
  return op_of(root)->fuses == FUSES_ANY_OPERAND && !needs_channel_last;
}

// The fused node runs where its last part stood, since only then are its operands sure to be ready.
static void replace(Graph *graph, Node *root, Node *next, const Node *fused) {
  remove_node(graph, next, root);
  root->output = NO_TENSOR;
  *next = *fused;
}

static bool fuse_steps(Graph *graph, Node *next, bool swaps, CanRun can_run) {
  Step first = next->steps[0];
  if (swaps && (!has_operand(&first) || !swap_operands(&first))) return false;
  const int tensor = swaps ? first.operand : next->inputs[0];
  if (swaps) {
    first.operand = next->inputs[0];
    first.broadcast = broadcast_of(input_of(graph, next), output_of(graph, next));
  }
  Node *root = producer_of(graph, tensor);
  if (!root || root->kind == OP_UNSUPPORTED || !is_private(&graph->tensors[tensor]) ||
      !same_shape(&graph->tensors[tensor], output_of(graph, next)))
    return false;
  Node fused = *root;
  for (int i = 0; i < next->step_count; i++) {
    const Step *step = i ? &next->steps[i] : &first;
    if (!can_take(graph, root, step) || !append_step(&fused, *step)) return false;
  }
  fused.output = next->output;
  if (can_run && !can_run(graph, &fused)) return false;
  replace(graph, root, next, &fused);
  return true;
}

static bool halves(const Graph *graph, const Node *pool) {
  const Slide slide = pool->slide;
  const Extent input = extent_of(input_of(graph, pool)), output = extent_of(output_of(graph, pool));
  return slide.height == 2 && slide.width == 2 && slide.stride_y == 2 && slide.stride_x == 2 && !slide.pad_top &&
         !slide.pad_left && output.height == input.height / 2 && output.width == input.width / 2;
}

// A fused pool needs patches with even sides, which on a small image can mean several times the positions.
static bool is_worth_fusing(const Graph *graph, const Node *root, const Node *pool, const Node *fused,
                            const Options *options) {
  if (!options || !options->floats->lanes) return true;
  const double regridding = 2 * conversion_cost(options->floats, output_of(graph, root));
  return least_cost(graph, fused, options) <
         least_cost(graph, root, options) + regridding + least_cost(graph, pool, options);
}

static void fuse_pool(Graph *graph, Node *pool, const Options *options) {
  Node *root = producer_of(graph, pool->inputs[0]);
  if (!root || root->kind != OP_convolution || root->pools || !is_private(input_of(graph, pool)) ||
      !halves(graph, pool))
    return;
  Node fused = *root;
  for (int i = 0; i < pool->step_count; i++)
    if (pool->steps[i].function != FUNCTION_clamp || !append_step(&fused, pool->steps[i])) return;
  const Layer layer = layer_of(graph, &fused, true);
  if (layer.step_count < fused.step_count) return;
  fused.pools = true;
  fused.unpooled = layer.output;
  fused.output = pool->output;
  if (is_worth_fusing(graph, root, pool, &fused, options)) replace(graph, root, pool, &fused);
}

// The CPU gives `options`, and another backend `can_run`.
static void fuse(Graph *graph, const Options *options, CanRun can_run) {
  for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (node->kind == OP_max_pool) {
      fuse_pool(graph, node, options);
    } else if (node->kind == OP_elementwise) {
      // Of two that could take it, the later one stays next to the nodes that feed it.
      const Step *step = node->steps;
      const bool swaps = has_operand(step) && graph->tensors[step->operand].producer > input_of(graph, node)->producer;
      if (!fuse_steps(graph, node, swaps, can_run)) fuse_steps(graph, node, !swaps, can_run);
    }
  }
  index_graph(graph);
}

bool fuse_for_cpu(Graph *graph, const Options *options, bool will_run) {
  fold_pads(graph);
  if (!make_images(graph)) return false;
  find_heads(graph);
  if (!simplify(graph, true) || !name_activations(graph, will_run ? options->int8 : NULL)) return false;
  fuse(graph, options, NULL);
  return true;
}

bool fuse_for_gpu(Graph *graph, CanRun can_run) {
  fold_pads(graph);
  if (!simplify(graph, false) || !name_activations(graph, NULL)) return false;
  fuse(graph, NULL, can_run);
  return true;
}
