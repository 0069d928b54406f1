// Each row of the input, whatever its rank, times a matrix. With many rows, the planner makes it a 1x1 convolution.
#include "cpu/int8_matrix.h"
#include "cpu/matrix.h"
#include "window.h"

enum { TASKS_PER_THREAD = 2 };
// A slice's results are scattered, so threads write to the same cache lines, which only long rows make up for.
enum { LEAST_SHARED_ROW = 32 };

static int batch_of(const Kernel *kernel) {
  return (int)(element_count(kernel_input(kernel)) / kernel->node->weights.channels);
}

static const char *check(const Graph *graph, const Node *node) {
  const Weights *weights = &node->weights;
  if (has_int8_weights(weights) != holds_int8(input_of(graph, node)))
    return "the weights and the activations differ in type";
  if (weights->channels > MAX_MATRIX_COLUMNS) return "it has more than 32,767 inputs";
  const size_t inputs = element_count(input_of(graph, node)), batch = inputs / weights->channels;
  return inputs % weights->channels || element_count(output_of(graph, node)) != batch * weights->filters ? BAD_SHAPE
                                                                                                         : NULL;
}

static Product product_of(const Kernel *kernel, const Operands *operands) {
  return (Product){&kernel->node->weights, batch_of(kernel), (float *)operands->input.data,
                   (float *)operands->output.data};
}

static bool name_plainly(Kernel *kernel, Pool *) { return (kernel->name = kernel->variant->kernels.sparse_matrix); }

static void run_int8_plainly(const Kernel *kernel, const Operands *operands, int task) {
  const Weights *weights = &kernel->node->weights;
  for (size_t vector = 0; vector < (size_t)batch_of(kernel); vector++)
    for (int row = task; row < weights->filters; row += kernel->tasks) {
      const int8_t *inputs = (int8_t *)operands->input.data + vector * weights->channels;
      double sum = weights->bias ? ((const int32_t *)weights->bias)[row] : 0;
      for (int i = row_start(weights, row); i < row_start(weights, row + 1); i++)
        sum += weight_at(weights, row, i) *
               (inputs[channel_at(weights, row, i)] - kernel->layer.quantisation.input.zero_point);
      operands->output.data[vector * weights->filters + row] =
          (char)(int)requantise_plainly(sum, &kernel->layer, weights, row);
    }
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  if (is_int8(&kernel->layer)) {
    run_int8_plainly(kernel, operands, task);
    return;
  }
  const Product product = product_of(kernel, operands);
  const Weights *weights = product.weights;
  for (size_t vector = 0; vector < (size_t)product.batch; vector++)
    for (int row = task; row < weights->filters; row += kernel->tasks) {
      double sum = bias_of(weights, row);
      for (int i = row_start(weights, row); i < row_start(weights, row + 1); i++)
        if (weight_at(weights, row, i) != 0)
          sum += weight_at(weights, row, i) * product.inputs[vector * weights->channels + channel_at(weights, row, i)];
      product.result[vector * weights->filters + row] = (float)sum;
    }
}

static double host_cost(const Kernel *kernel) {
  return dense_product_cost(kernel->variant, &kernel->node->weights, batch_of(kernel));
}

static double cost(Kernel *kernel) {
  if (is_int8(&kernel->layer)) {
    const double cost = int8_product_cost(&kernel->node->weights, batch_of(kernel));
    kernel->uses_zeros = cost < host_cost(kernel);
    return cost;
  }
  // The dense kernel is made for a few vectors, and XNNPACK's for many.
  Weights floats = kernel->node->weights;
  floats.is_hybrid = false;
  const double dense =
      dense_product_cost(kernel->variant, &floats, batch_of(kernel)) * (batch_of(kernel) > PANEL_WIDTH ? 1.5 : 1);
  const double sparse = sparse_product_cost(kernel->variant, &kernel->node->weights, batch_of(kernel));
  kernel->uses_zeros = sparse < dense;
  return kernel->uses_zeros ? sparse : dense;
}

// Dense float32 is used where it lies.
static Weights *as_dense_floats(Pool *pool, const Weights *weights) {
  Weights *dense = POOL_ARRAY(pool, Weights, 1);
  if (!dense) return NULL;
  *dense = *weights;
  if (weights->storage == STORED_FLOAT32 && !weights->row_starts) return dense;
  float *values = POOL_ARRAY(pool, float, all_weights(weights));
  for (int row = 0; values && row < weights->filters; row++)
    for (int i = row_start(weights, row); i < row_start(weights, row + 1); i++)
      values[(size_t)row * weights->channels + channel_at(weights, row, i)] = weight_at(weights, row, i);
  dense->values = values;
  return values ? dense : NULL;
}

// An unrolled recurrent layer has many nodes with the same weights.
typedef struct {
  PackedMatrix *sparse;
  Weights *dense;
} Shared;

static bool prepare_int8(Kernel *kernel, Pool *pool) {
  const Weights *weights = &kernel->node->weights;
  const Int8Matrix *matrix = kernel->packed = pack_int8_matrix(pool, kernel->variant, &kernel->layer, weights);
  if (!matrix) return false;
  kernel->name = matrix->skips_zeros ? kernel->variant->kernels.sparse_matrix : kernel->variant->kernels.dense_matrix;
  kernel->scratch_bytes = int8_product_scratch(weights);
  return true;
}

static bool prepare(Kernel *kernel, Pool *pool) {
  if (is_int8(&kernel->layer)) return prepare_int8(kernel, pool);
  const Weights *weights = &kernel->node->weights;
  Tensor *tensor = &kernel->graph->tensors[kernel->node->weights_tensor];
  Shared *shared = kernel->packed = tensor->packed = tensor->packed ?: POOL_ARRAY(pool, Shared, 1);
  if (!shared) return false;
  kernel->tasks = kernel->threads == 1 ? 1 : kernel->threads * TASKS_PER_THREAD;
  kernel->name = kernel->uses_zeros ? kernel->variant->kernels.sparse_matrix : kernel->variant->kernels.dense_matrix;
  if (!kernel->uses_zeros) return (shared->dense = shared->dense ?: as_dense_floats(pool, weights));
  kernel->scratch_bytes = panel_bytes(weights);
  if (weights->count < (size_t)weights->filters * LEAST_SHARED_ROW) kernel->tasks = 1;
  return (shared->sparse = shared->sparse ?: pack_matrix(pool, weights));
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  if (is_int8(&kernel->layer)) {
    const Int8Matrix *matrix = kernel->packed;
    for (size_t vector = 0; vector < (size_t)batch_of(kernel); vector++)
      kernel->variant->multiply_int8(matrix, share_start(matrix->slices, task, kernel->tasks),
                                     share_start(matrix->slices, task + 1, kernel->tasks),
                                     operands->input.data + vector * matrix->channels,
                                     operands->output.data + vector * matrix->filters, scratch);
    return;
  }
  const Shared *shared = kernel->packed;
  const Product product = product_of(kernel, operands);
  if (kernel->uses_zeros) {
    multiply_slices(kernel->variant, shared->sparse, &product, task, kernel->tasks, scratch);
    return;
  }
  Weights dense = *shared->dense;
  dense.bias = product.weights->bias;
  kernel->variant->multiply_rows(&dense, share_start(dense.filters, task, kernel->tasks),
                                 share_start(dense.filters, task + 1, kernel->tasks), product.inputs, product.batch,
                                 product.result);
}

const Op fully_connected_op = {
    .check = check,
    .host_cost = host_cost,
    .fuses = FUSES_ANY_OPERAND,
    .reference = {.prepare = name_plainly, .run = run_plainly},
    .channel_last = {cost, prepare, run},
};
