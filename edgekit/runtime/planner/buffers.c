#include "buffers.h"

#include <stdlib.h>
#include <string.h>

Buffer describe_buffer(const Tensor *tensor, Layout layout, const Variant *variant, int time) {
  Buffer buffer = {tensor, layout, .first_use = time, .last_use = time};
  buffer.images = tensor->rank == IMAGE_RANK ? tensor->dims[0] : 1;
  if (is_patches(layout)) {
    buffer.plane = plane_bytes(patch_positions(layout), variant->vector_bytes);
    buffer.image_bytes = buffer.plane * unit_count(tensor->dims[3], tensor->type == TYPE_INT8);
  } else {
    buffer.plane = element_size(tensor);
    buffer.image_bytes = element_count(tensor) / buffer.images * element_size(tensor);
    buffer.is_external = (tensor->is_output || tensor->producer == NO_NODE) && !needs_flipping(tensor);
  }
  return buffer;
}

// Also hangs the buffer straight under its root.
static Buffer *root_of(Buffer *buffer) {
  for (; buffer->parent && buffer->parent->parent; buffer->parent = buffer->parent->parent)
    buffer->offset += buffer->parent->offset;
  return buffer->parent ?: buffer;
}

static size_t offset_in_root(Buffer *buffer) { return root_of(buffer) == buffer ? 0 : buffer->offset; }

// How many of these buffers, from the first on, make up the whole of one root, end to end. That may be none.
static int count_covering(Buffer *const *buffers, int count) {
  const Buffer *root = root_of(buffers[0]);
  size_t covered = 0;
  for (int i = 0; i < count && root_of(buffers[i]) == root && offset_in_root(buffers[i]) == covered; i++)
    if ((covered += buffers[i]->image_bytes) == root->image_bytes) return i + 1;
  return 0;
}

void share_memory(const Kernel *kernel, Buffer *const *inputs, Buffer *output) {
  const Node *node = kernel->node;
  size_t offset =
      is_patches(output->layout) ? unit_count(node->starts[3], holds_int8(output->tensor)) * output->plane : 0;
  if (kernel->method->sharing == OUTPUT_IN_INPUT && !output->is_external) {
    output->parent = inputs[0];
    output->offset = offset;
  }
  for (int i = 0; kernel->method->sharing == INPUTS_IN_OUTPUT && i < node->input_count; i++) {
    Buffer *root = root_of(inputs[i]);
    if (root != output && count_covering(inputs + i, node->input_count - i))
      root->parent = output, root->offset = offset;
    offset += inputs[i]->image_bytes;
  }
}

static size_t end_of(const Buffer *buffer) { return buffer->offset + footprint(buffer->image_bytes * buffer->images); }

static int by_first_use(const void *a, const void *b) {
  const Buffer *left = *(Buffer *const *)a, *right = *(Buffer *const *)b;
  return left->first_use - right->first_use
             ?: (left->image_bytes < right->image_bytes) - (left->image_bytes > right->image_bytes);
}

// `alive` is in the order of the offsets. Returns how many there are afterwards.
static int place_lowest(Buffer *buffer, Buffer **alive, int count) {
  int kept = 0, place = 0;
  for (int i = 0; i < count; i++)
    if (alive[i]->last_use >= buffer->first_use) alive[kept++] = alive[i];
  // The first buffer has a spare vector before it too.
  for (buffer->offset = MAX_VECTOR_BYTES; place < kept && end_of(buffer) > alive[place]->offset; place++)
    buffer->offset = end_of(alive[place]);
  memmove(alive + place + 1, alive + place, (kept - place) * sizeof *alive);
  alive[place] = buffer;
  return kept + 1;
}

bool place_buffers(Buffer *first, size_t *arena_bytes) {
  size_t total = 1, count = 0;
  for (Buffer *buffer = first; buffer; buffer = buffer->next, total++) {
    Buffer *root = root_of(buffer);
    root->first_use = min_int(root->first_use, buffer->first_use);
    root->last_use = max_int(root->last_use, buffer->last_use);
  }
  Buffer **roots = malloc(2 * total * sizeof *roots);
  if (!roots) return false;
  for (Buffer *buffer = first; buffer; buffer = buffer->next)
    if (!buffer->parent && !buffer->is_external) roots[count++] = buffer;
  qsort(roots, count, sizeof *roots, by_first_use);
  *arena_bytes = MAX_VECTOR_BYTES;
  int alive = 0;
  for (size_t i = 0; i < count; i++) {
    alive = place_lowest(roots[i], roots + total, alive);
    if (*arena_bytes < end_of(roots[i])) *arena_bytes = end_of(roots[i]);
  }
  free(roots);
  return true;
}
