#include "matrices.h"

#include <stdlib.h>

#include "clock.h"
#include "cpu/matrix.h"

static const double LEAST_SAVING = 0.2;
// In cycles. A shorter product is over before another thread has woken.
static const double LEAST_SHARED_COST = 500000;
enum { TASKS_PER_WORKER = 4 };

// An unrolled recurrent layer has many nodes with the same weights.
typedef struct {
  int users;
  PackedMatrix matrix;
} SharedMatrix;

struct MatrixLayer {
  OpKind kind;
  int node, input, output, batch, tasks;
  size_t input_bytes, output_bytes;
  Weights weights;
  Range range;
  const Variant *variant;
  SharedMatrix *shared;  // null for a lookup, and with the reference kernel
  float *panels;
  Workers *workers;
  const EdgekitObserver *observer;
};

typedef struct {
  const MatrixLayer *layer;
  Product product;
} Job;

static const char *why_not(const Op *op, const Options *options) {
  const Variant *variant = options->matrices;
  if (!variant) return "this CPU has neither AVX2 nor NEON";
  if (options->claims_all || !variant->lanes) return NULL;
  if (op->kind == OP_LOOKUP) return op->weights.row_starts ? NULL : "the table is stored densely";
  const double ours = sparse_product_cost(variant, &op->weights, op->batch);
  if (ours < (1 - LEAST_SAVING) * dense_product_cost(variant, &op->weights, op->batch)) return NULL;
  return "too small, or too few zeros, to beat the dense kernel";
}

void claim_matrices(Graph *graph, const Options *options) {
  Op *const end = graph->ops + graph->op_count;
  for (Op *op = graph->ops; op < end; op++)
    if (is_matrix_op(op)) op->is_claimed = !(op->reason = why_not(op, options));
  for (Op *op = graph->ops; op < end; op++)
    if (is_matrix_op(op) && op->is_claimed) claim_densify(graph, op);
}

// Null for a DENSIFY that LiteRT has put in a partition of its own.
static void *adopt_layer(LiteContext *, const char *buffer, size_t) {
  const LitePartition *partition = (const LitePartition *)buffer;
  Delegate *delegate = partition->delegate->data;
  MatrixLayer *layer = delegate->matrix_layer;
  if (!layer || !lite_ints_contain(partition->nodes, layer->node)) return NULL;
  delegate->matrix_layer = NULL;
  return layer;
}

static void free_layer(LiteContext *, void *user_data) {
  MatrixLayer *layer = user_data;
  if (!layer) return;
  if (layer->shared && !--layer->shared->users) {
    free_matrix(&layer->shared->matrix);
    free(layer->shared);
  }
  free(layer->panels);
  free(layer);
}

static LiteStatus prepare_layer(LiteContext *context, LiteNode *node) {
  const MatrixLayer *layer = node->user_data;
  if (!layer || (context->tensors[layer->input].bytes == layer->input_bytes &&
                 context->tensors[layer->output].bytes == layer->output_bytes))
    return LITERT_OK;
  context->report_error(context, "edgekit delegate: a tensor changed size after its layers were planned");
  return LITERT_ERROR;
}

// Slices get shorter, so tasks take turns at them.
static void multiply_share(const void *data, int task, int) {
  const Job *job = data;
  const MatrixLayer *layer = job->layer;
  for (int slice = task; slice < layer->shared->matrix.slice_count; slice += layer->tasks)
    multiply_slice(layer->variant, &layer->shared->matrix, &job->product, layer->panels, slice);
}

static void multiply(const MatrixLayer *layer, const float *inputs, float *result) {
  const Job job = {layer, {&layer->weights, layer->range, layer->batch, inputs, result}};
  if (!layer->shared) {
    multiply_plainly(&job.product);
    return;
  }
  make_panels(&job.product, layer->panels);
  if (layer->tasks == 1) {
    multiply_share(&job, 0, 0);
    return;
  }
  workers_begin(layer->workers);
  workers_run(layer->workers, multiply_share, &job, layer->tasks);
  workers_end(layer->workers);
}

static bool look_up(const MatrixLayer *layer, const int32_t *rows, float *result) {
  for (int i = 0; i < layer->batch; i++, result += layer->weights.channels) {
    if (rows[i] < 0 || rows[i] >= layer->weights.filters) return false;
    expand_row(&layer->weights, rows[i], result);
  }
  return true;
}

static LiteStatus invoke_layer(LiteContext *context, LiteNode *node) {
  const MatrixLayer *layer = node->user_data;
  // LiteRT gives no memory to a result that nothing reads.
  if (!layer || !lite_ints_contain(node->outputs, layer->output)) return LITERT_OK;
  const EdgekitObserver *observer = layer->observer;
  const double start = observer->timed ? now_milliseconds() : 0;
  void *input = context->tensors[layer->input].data, *result = context->tensors[layer->output].data;
  if (layer->kind == OP_MATRIX) {
    multiply(layer, input, result);
  } else if (!look_up(layer, input, result)) {
    context->report_error(context, "edgekit delegate: an index is outside the %d rows of its embedding",
                          layer->weights.filters);
    return LITERT_ERROR;
  }
  if (observer->timed) observer->timed(observer->data, context, layer->node, now_milliseconds() - start);
  return LITERT_OK;
}

static bool have_same_weights(const Weights *a, const Weights *b) {
  return a->values == b->values && a->row_starts == b->row_starts && a->filters == b->filters &&
         a->channels == b->channels;
}

static bool prepare_product(MatrixLayer *layer, MatrixLayer *const *earlier, int earlier_count) {
  const bool is_large = sparse_product_cost(layer->variant, &layer->weights, layer->batch) >= LEAST_SHARED_COST;
  const int workers = workers_count(layer->workers);
  layer->tasks = is_large && workers > 1 ? workers * TASKS_PER_WORKER : 1;
  layer->panels = malloc(panels_bytes(&layer->weights, layer->batch));
  for (int i = 0; i < earlier_count && !layer->shared; i++)
    if (have_same_weights(&earlier[i]->weights, &layer->weights)) layer->shared = earlier[i]->shared;
  if (!layer->shared && !(layer->shared = calloc(1, sizeof *layer->shared))) return false;
  return (layer->shared->users++ || pack_matrix(&layer->weights, &layer->shared->matrix)) && layer->panels;
}

static MatrixLayer *create_layer(const Delegate *delegate, const Graph *graph, const Op *op) {
  const LiteTensor *tensors = graph->context->tensors;
  MatrixLayer *layer = malloc(sizeof *layer);
  if (!layer) return NULL;
  *layer = (MatrixLayer){
      .kind = op->kind,
      .node = op->node,
      .input = op->inputs[0],
      .output = op->output,
      .batch = op->batch,
      .input_bytes = tensors[op->inputs[0]].bytes,
      .output_bytes = tensors[op->output].bytes,
      .weights = op->weights,
      .range = op->layer.after_add,
      .variant = delegate->options.matrices,
      .workers = delegate->workers,
      .observer = &delegate->observer,
  };
  return layer;
}

// Taken one at a time, a layer and the DENSIFY just before it share a partition, so LiteRT reserves no dense weights.
static LiteStatus replace_node(Delegate *delegate, const Graph *graph, const Op *op) {
  static const LiteRegistration registration = {
      adopt_layer, free_layer, prepare_layer, invoke_layer, .custom_name = "edgekit", .version = 1};
  const EdgekitObserver *observer = &delegate->observer;
  const char *kernel = op->kind == OP_MATRIX ? delegate->options.matrices->kernels.matrix : "sparse-lookup";
  int nodes[] = {1, op->node, 0};  // a LiteInts
  if (op->densify && op->densify->is_claimed && graph->uses[op->densify->output].last_reader == op)
    nodes[++nodes[0]] = op->densify->node;
  for (int i = 1; i <= nodes[0] && observer->claimed; i++)
    observer->claimed(observer->data, graph->context, &(EdgekitClaim){nodes[i], op->node, kernel, "", ""});
  return graph->context->replace_nodes(graph->context, registration, (const LiteInts *)nodes, &delegate->base);
}

LiteStatus take_matrices(Delegate *delegate, const Graph *graph) {
  MatrixLayer **layers = calloc((size_t)graph->op_count + 1, sizeof *layers);
  LiteStatus status = layers ? LITERT_OK : LITERT_ERROR;
  int count = 0;
  for (const Op *op = graph->ops; op < graph->ops + graph->op_count && status == LITERT_OK; op++) {
    if (!is_matrix_op(op) || !op->is_claimed) continue;
    MatrixLayer *layer = delegate->matrix_layer = layers[count] = create_layer(delegate, graph, op);
    const bool is_ready =
        layer && (op->kind == OP_LOOKUP || !layer->variant->lanes || prepare_product(layer, layers, count));
    status = is_ready ? replace_node(delegate, graph, op) : LITERT_ERROR;
    count++;
    if (!delegate->matrix_layer) continue;
    free_layer(graph->context, layer);
    delegate->matrix_layer = NULL;
    status = LITERT_ERROR;
  }
  free(layers);
  return status;
}
