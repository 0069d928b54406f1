#include "copying.h"

#include <string.h>

Box box_of(const Tensor *tensor) {
  Box box = {tensor->rank, .element_bytes = element_size(tensor)};
  ptrdiff_t stride = 1;
  for (int axis = box.rank - 1; axis >= 0; stride *= box.dims[axis--]) {
    box.dims[axis] = tensor->dims[axis];
    box.to[axis] = box.from[axis] = stride;
  }
  return box;
}

static void copy_axis(const Box *box, int axis, size_t run_bytes, char *to, const char *from) {
  if (axis == box->rank) {
    memcpy(to, from, run_bytes);
    return;
  }
  const ptrdiff_t to_step = box->to[axis] * (ptrdiff_t)box->element_bytes;
  const ptrdiff_t from_step = box->from[axis] * (ptrdiff_t)box->element_bytes;
  const size_t single_bytes = axis == box->rank - 1 ? run_bytes : 0;
  for (int i = 0; i < box->dims[axis]; i++) {
    if (single_bytes == sizeof(float)) memcpy(to + i * to_step, from + i * from_step, sizeof(float));
    else if (single_bytes == 1) to[i * to_step] = from[i * from_step];
    else copy_axis(box, axis + 1, run_bytes, to + i * to_step, from + i * from_step);
  }
}

void copy_box(Box box, char *to, const char *from, int task, int tasks) {
  int shared = 0;
  while (shared < box.rank - 1 && box.dims[shared] == 1) shared++;
  if (box.rank) {
    const ptrdiff_t first = share_start(box.dims[shared], task, tasks);
    box.dims[shared] = share_start(box.dims[shared], task + 1, tasks) - (int)first;
    to += first * box.to[shared] * (ptrdiff_t)box.element_bytes;
    from += first * box.from[shared] * (ptrdiff_t)box.element_bytes;
  }
  ptrdiff_t run = box.rank || !task;
  while (box.rank && box.to[box.rank - 1] == run && box.from[box.rank - 1] == run) run *= box.dims[--box.rank];
  if (run) copy_axis(&box, 0, run * box.element_bytes, to, from);
}

ptrdiff_t start_offset(const Node *node, const Box *box, const ptrdiff_t *strides) {
  ptrdiff_t offset = 0;
  for (int axis = 0; axis < box->rank; axis++) offset += node->starts[axis] * strides[axis];
  return offset * (ptrdiff_t)box->element_bytes;
}

bool keeps_pixels(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  return is_image(input) && is_image(output) && !memcmp(input->dims, output->dims, 3 * sizeof(int));
}

bool starts_unit(const Graph *graph, const Node *node, int channel) {
  return !holds_int8(output_of(graph, node)) || channel % QUAD == 0;
}

void copy_planes(const Kernel *kernel, View to, int first_to, View from, int first_from, int count) {
  const bool as_int8 = is_int8(&kernel->layer);
  char *destination = to.data + unit_count(first_to, as_int8) * to.plane;
  const char *source = from.data + unit_count(first_from, as_int8) * from.plane;
  const size_t last_plane = patch_positions(kernel->tiling.output) * kernel->variant->vector_bytes;
  if (destination != source) memcpy(destination, source, (unit_count(count, as_int8) - 1) * to.plane + last_plane);
}

// Where memory is shared this only weighs the layouts against each other.
double planes_cost(Kernel *kernel) {
  return patch_vectors(kernel, kernel->tiling.output) * (kernel->method->sharing == SHARES_NOTHING ? 3 : 0.2);
}

bool prepare_one_task(Kernel *kernel, Pool *) { return (kernel->tasks = 1); }
