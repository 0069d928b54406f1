// Products of two stacks of matrices, neither of which need be constant, as in attention. In patches, each row of the
// first one's image is a matrix, and the second one's matrix is that row's 1x1 convolution.
#include "rowwise.h"

static const Tensor *second_of(const Graph *graph, const Node *node) { return &graph->tensors[node->inputs[1]]; }

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *first = input_of(graph, node), *second = second_of(graph, node), *output = output_of(graph, node);
  if (first->constant) return "its first input is a constant";
  if (min_int(first->rank, second->rank) < 2 || second->rank > IMAGE_RANK || output->rank > IMAGE_RANK)
    return "it does not have 2 to 4 dimensions";
  for (int axis = 2; axis < MAX_RANK; axis++)
    if (side_from_end(first, axis) != side_from_end(output, axis) ||
        (side_from_end(second, axis) != side_from_end(output, axis) && side_from_end(second, axis) != 1))
      return "it repeats the matrices of its first input";
  const bool fits = side_from_end(first, 0) == side_from_end(second, !node->is_transposed) &&
                    side_from_end(output, 0) == side_from_end(second, node->is_transposed) &&
                    side_from_end(output, 1) == side_from_end(first, 1);
  if (!fits) return BAD_SHAPE;
  // This also keeps the sums of int8 within 32 bits.
  return max_int(side_from_end(first, 0), side_from_end(output, 0)) > LONGEST_SIDE / 2 ? "a side is too long" : NULL;
}

// `number` counts the first input's matrices, of which several may share one of the second's.
static Matrix matrix_of(const Kernel *kernel, const Operands *operands, size_t number) {
  const Tensor *second = second_of(kernel->graph, kernel->node);
  const size_t rows = (size_t)side_from_end(kernel_input(kernel), 2), own_rows = (size_t)side_from_end(second, 2);
  number = number / rows % side_from_end(second, 3) * own_rows + number % own_rows;
  const size_t width = (size_t)side_from_end(second, 0),
               bytes = width * side_from_end(second, 1) * element_size(second);
  const bool is_transposed = kernel->node->is_transposed;
  return (Matrix){operands->inputs[1].data + number * bytes, is_transposed ? 1 : width, is_transposed ? width : 1,
                  second->quantisation};
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Tensor *first = kernel_input(kernel), *second = second_of(kernel->graph, kernel->node);
  const size_t depth = (size_t)side_from_end(first, 0), columns = (size_t)side_from_end(kernel_output(kernel), 0);
  for (size_t row = (size_t)task; row < row_count(first); row += kernel->tasks) {
    const Matrix matrix = matrix_of(kernel, operands, row / side_from_end(first, 1));
    for (size_t column = 0; column < columns; column++) {
      double sum = 0;
      for (size_t i = 0; i < depth; i++)
        sum += real_at(first, operands->input.data, row * depth + i) *
               real_at(second, matrix.data, i * matrix.channel_step + column * matrix.filter_step);
      put_result(kernel, operands->output.data, row * columns + column, sum);
    }
  }
}

static bool suits_patches(const Graph *graph, const Node *node) {
  return is_image(input_of(graph, node)) && is_image(output_of(graph, node));
}

// Of packing one of the second input's elements.
static const double PACKING_COST = 2;

static double host_cost(const Kernel *kernel) {
  Layer layer = kernel->layer;
  layer.operation = OP_convolution;
  return dense_cost(kernel->variant, &layer) +
         PACKING_COST / 2 * layer.output.height * layer.input.channels * layer.output.channels;
}

static double cost_plainly(Kernel *kernel) { return plain_cost(kernel, 8.0 * side_from_end(kernel_output(kernel), 0)); }

static double cost(Kernel *kernel) {
  const Layer *layer = &kernel->layer;
  const double product = kernel->variant->product_cost > 1 ? kernel->variant->product_cost + 0.2 : 1.1;
  const double per_position = product * unit_count(layer->input.channels, is_int8(layer)) + 3;
  return layer->output.channels * (per_position * (double)patch_positions(kernel->tiling.output) +
                                   PACKING_COST * layer->output.height * layer->input.channels);
}

// Each matrix has as many tasks as threads, if the matrices do not share out evenly.
static bool prepare(Kernel *kernel, Pool *pool) {
  const Layer *layer = &kernel->layer;
  kernel->tasks = layer->output.height * (layer->output.height % kernel->threads ? kernel->threads : 1);
  kernel->scratch_bytes =
      (size_t)round_up(layer->output.channels, QUAD) *
      (1 + (1 + kernel->variant->pairs_saturate) * unit_count(layer->input.channels, is_int8(layer))) *
      element_bytes(kernel->variant);
  return prepare_rowwise(kernel, pool);
}

static void run(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  const Extent output = kernel->layer.output;
  const int parts = kernel->tasks / output.height, row = task / parts, quads = divide_up(output.channels, QUAD);
  const Region region = {QUAD * share_start(quads, task % parts, parts),
                         min_int(output.channels, QUAD * share_start(quads, task % parts + 1, parts)), row, row + 1};
  kernel->variant->multiply_matrix(kernel->packed, operands, region, matrix_of(kernel, operands, (size_t)row), scratch);
}

const Op matrix_product_op = {
    .name = "matrix-product",
    .check = check,
    .host_cost = host_cost,
    .fuses = FUSES_ANY_OPERAND,
    .suits_patches = suits_patches,
    .seeks_patches = true,
    .keeps_rows_apart = true,
    .reference = {cost_plainly, .run = run_plainly},
    .patches = {cost, prepare, run, .reads_one_in_patches = true},
};
