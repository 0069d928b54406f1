#include "sparse.h"

#include <string.h>

#include "graph/graph.h"

enum { MOST_LEVELS = 2 * MAX_RANK };

// The encoding is a tree, with a level for each axis, and then one for each axis inside a block.
typedef struct {
  const LiteDimension *levels;
  int count;
  int sides[MOST_LEVELS];
  size_t steps[MOST_LEVELS];  // in the dense tensor
  const char *values;
  char *dense;
  size_t element_bytes;
} Tree;

// Of blocks along the last axis alone. Zero if there are others, or they are not a power of two that divides that axis.
static int block_length(const LiteTensor *stored) {
  const LiteSparsity *sparsity = stored->sparsity;
  const int rank = stored->dims->size;
  if (sparsity->dimension_count == rank) return 1;
  const LiteInts *blocked = sparsity->block_map;
  if (sparsity->dimension_count != rank + 1 || !blocked || blocked->size != 1 || blocked->data[0] != rank - 1) return 0;
  const LiteDimension *block = &sparsity->dimensions[rank];
  const int length = block->format == LITERT_DENSE_DIMENSION ? block->dense_size : 0;
  return length > 0 && !(length & (length - 1)) && stored->dims->data[rank - 1] % length == 0 ? length : 0;
}

bool is_plain_csr(const LiteTensor *stored) {
  const LiteSparsity *sparsity = stored->sparsity;
  const int rank = stored->dims->size;
  if (!block_length(stored) || !sparsity->traversal_order ||
      sparsity->traversal_order->size != sparsity->dimension_count)
    return false;
  for (int axis = 0; axis < sparsity->dimension_count; axis++)
    if (sparsity->traversal_order->data[axis] != axis) return false;
  for (int axis = 0; axis < rank - 1; axis++) {
    const LiteDimension *level = &sparsity->dimensions[axis];
    if (level->format != LITERT_DENSE_DIMENSION || level->dense_size != stored->dims->data[axis]) return false;
  }
  return sparsity->dimensions[rank - 1].format == LITERT_CSR_DIMENSION;
}

// Each row's indices must rise, which rules out one that is there twice.
static bool is_sound(const LiteDimension *csr, int rows, int side) {
  if (!csr->segments || !csr->indices) return false;
  const int *starts = csr->segments->data, *indices = csr->indices->data;
  if (csr->segments->size != rows + 1 || starts[0] != 0 || starts[rows] != csr->indices->size) return false;
  for (int row = 0; row < rows; row++) {
    const int start = starts[row], end = starts[row + 1];
    if (end < start || end > csr->indices->size) return false;
    int faults = start < end && (indices[start] < 0 || indices[end - 1] >= side);
    for (int i = start + 1; i < end; i++) faults += indices[i] <= indices[i - 1];
    if (faults) return false;
  }
  return true;
}

static const LiteDimension *csr_level(const LiteTensor *stored) {
  return &stored->sparsity->dimensions[stored->dims->size - 1];
}

bool has_sound_csr(const LiteTensor *stored, const Weights *weights) {
  return is_sound(csr_level(stored), weights->filters * weights->taps, weights->channels / block_length(stored));
}

void adopt_csr(const LiteTensor *stored, Weights *weights) {
  weights->block_shift = __builtin_ctz((unsigned)block_length(stored));
  weights->row_starts = csr_level(stored)->segments->data;
  weights->row_channels = csr_level(stored)->indices->data;
}

static bool measure_levels(const LiteTensor *stored, Tree *tree) {
  const LiteInts *order = stored->sparsity->traversal_order, *blocked = stored->sparsity->block_map;
  const int rank = stored->dims->size, blocks = blocked ? blocked->size : 0;
  if (!order || blocks > rank || order->size != rank + blocks || tree->count != order->size) return false;
  int sides[MAX_RANK];
  size_t steps[MAX_RANK], step = 1;
  for (int axis = rank - 1; axis >= 0; step *= sides[axis--])
    sides[axis] = stored->dims->data[axis], steps[axis] = step;
  for (int level = rank; level < tree->count; level++) {
    const int axis = blocked->data[level - rank], side = tree->levels[level].dense_size;
    const int least_axis = level > rank ? blocked->data[level - rank - 1] + 1 : 0;
    if (order->data[level] != level || axis < least_axis || axis >= rank || side < 1 || sides[axis] % side)
      return false;
    tree->sides[level] = side, tree->steps[level] = steps[axis];
    sides[axis] /= side, steps[axis] *= side;
  }
  for (int level = 0, seen = 0; level < rank; seen |= 1 << order->data[level++]) {
    const int axis = order->data[level];
    if (axis < 0 || axis >= rank || seen >> axis & 1) return false;
    tree->sides[level] = sides[axis], tree->steps[level] = steps[axis];
  }
  return true;
}

static void expand_level(const Tree *tree, int level, int parent, size_t offset) {
  if (level == tree->count) {
    memcpy(tree->dense + offset * tree->element_bytes, tree->values + parent * tree->element_bytes,
           tree->element_bytes);
    return;
  }
  const LiteDimension *own = &tree->levels[level];
  const bool is_dense = own->format == LITERT_DENSE_DIMENSION;
  const int first = is_dense ? parent * tree->sides[level] : own->segments->data[parent];
  const int end = is_dense ? first + tree->sides[level] : own->segments->data[parent + 1];
  for (int i = first; i < end; i++)
    expand_level(tree, level + 1, i, offset + (is_dense ? i - first : own->indices->data[i]) * tree->steps[level]);
}

bool expand_sparse(const LiteTensor *stored, size_t element_bytes, char *dense) {
  Tree tree = {stored->sparsity->dimensions, stored->sparsity->dimension_count, .values = stored->data, dense,
               element_bytes};
  if (!measure_levels(stored, &tree)) return false;
  int nodes = 1;
  for (int level = 0; level < tree.count; level++) {
    const LiteDimension *own = &tree.levels[level];
    const bool is_dense = own->format == LITERT_DENSE_DIMENSION;
    if (is_dense ? own->dense_size != tree.sides[level] : !is_sound(own, nodes, tree.sides[level])) return false;
    nodes = is_dense ? nodes * own->dense_size : own->indices->size;
  }
  if (stored->bytes < nodes * element_bytes) return false;
  expand_level(&tree, 0, 0, 0);
  return true;
}
