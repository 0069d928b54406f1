#include "rowwise.h"

enum { FEWEST_ROWS = 3 };

bool has_many_rows(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node);
  return is_image(input) && input->dims[1] * input->dims[2] >= FEWEST_ROWS;
}

double plain_cost(const Kernel *kernel, double per_element) {
  return per_element * (double)element_count(kernel_input(kernel));
}

bool prepare_rowwise(Kernel *kernel, Pool *pool) {
  PackedLayer *packed = kernel->packed = POOL_ARRAY(pool, PackedLayer, 1);
  if (packed) *packed = (PackedLayer){kernel->layer, kernel->tiling, kernel->node->steps, kernel->node->step_count};
  return packed;
}

Positions positions_of(const Kernel *kernel, int task) {
  const int64_t count = (int64_t)patch_positions(kernel->tiling.input);
  return (Positions){share_start(count, task, kernel->tasks), share_start(count, task + 1, kernel->tasks)};
}
