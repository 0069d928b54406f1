#include "gpu_claim.h"

static bool is_one_float_image(const Graph *graph, int tensor) {
  const LiteTensor *given = &graph->context->tensors[tensor];
  return given->type == LITERT_FLOAT32 && given->dims->data[0] == 1;
}

static bool runs_on_gpu(const Graph *graph, const Op *op) {
  if (op->kind == OP_UNSUPPORTED || op->kind == OP_DENSIFY || op->kind == OP_LOOKUP) return false;
  if (op->kind == OP_MATRIX) return op->batch == 1;
  return op->kind == OP_RESHAPE || is_one_float_image(graph, op->inputs[0]);
}

// A PAD that no layer can fold in is a max-pool of one pixel.
static void stand_alone(Op *pad) {
  pad->kind = OP_MAX_POOL;
  pad->has_own_padding = true;
  pad->layer.slide = (Slide){1, 1, 1, 1, pad->layer.slide.pad_top, pad->layer.slide.pad_left};
}

static void settle_pads(Graph *graph, const LitePartition *partition) {
  // From the last, as a PAD may feed another.
  for (Op *op = graph->ops + graph->op_count - 1; op >= graph->ops; op--) {
    if (!op->is_claimed || op->kind != OP_PAD) continue;
    const Op *reader = sole_reader(graph, op->output);
    if (lite_ints_contain(partition->outputs, op->output) || !reader || foldable_pad(graph, reader) != op)
      stand_alone(op);
  }
}

static double multiply_adds(const Graph *graph, const LiteInts *nodes) {
  double total = 0;
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++) {
    if (!op->weights.filters || !lite_ints_contain(nodes, op->node)) continue;
    const double pixels = op->kind == OP_MATRIX ? 1 : (double)op->layer.output.height * op->layer.output.width;
    total += pixels * op->weights.filters * op->weights.taps * op->weights.channels;
  }
  return total;
}

static const LitePartition *heaviest_partition(Graph *graph, LiteInts *nodes) {
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count; op++)
    if (op->densify) claim_densify(graph, op);
  list_claimed(graph, nodes);
  LitePartition *partitions, *heaviest = NULL;
  int count;
  if (graph->context->preview_partitions(graph->context, nodes, &partitions, &count) != LITERT_OK) return NULL;
  double most = 0;
  for (int i = 0; i < count; i++) {
    const double work = multiply_adds(graph, partitions[i].nodes);
    if (work > most) most = work, heaviest = &partitions[i];
  }
  return heaviest;
}

// Keeps only what the partition has, and returns whether that is less than before.
static bool keep_only(Graph *graph, const LitePartition *partition) {
  bool is_less = false;
  for (Op *op = graph->ops; op < graph->ops + graph->op_count; op++) {
    if (!op->is_claimed || op->kind == OP_DENSIFY || lite_ints_contain(partition->nodes, op->node)) continue;
    op->is_claimed = false;
    is_less = true;
  }
  return is_less;
}

const LitePartition *claim_for_gpu(Graph *graph, LiteInts *nodes, const char **reason) {
  for (Op *op = graph->ops; op < graph->ops + graph->op_count; op++) op->is_claimed = runs_on_gpu(graph, op);
  list_claimed(graph, nodes);
  const double all_work = multiply_adds(graph, nodes);
  const LitePartition *partition;
  do partition = heaviest_partition(graph, nodes);
  while (partition && keep_only(graph, partition));
  *reason = partition ? "ops that have no GPU kernel cut the model into parts, none with half of its work"
                      : "the GPU kernels cover no layer with weights: they are for float32 and a batch of one";
  if (!partition || 2 * multiply_adds(graph, nodes) < all_work) return NULL;
  settle_pads(graph, partition);
  return partition;
}
