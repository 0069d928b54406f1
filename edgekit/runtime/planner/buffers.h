// Where a plan's tensors lie. A buffer is one tensor in one layout.
#pragma once

#include "ops/op.h"

typedef struct Buffer Buffer;
struct Buffer {
  const Tensor *tensor;
  Layout layout;
  size_t plane, image_bytes;
  int images;
  bool is_external;  // the host's memory or a constant's, and not the arena's
  Buffer *parent;    // if it lies inside another
  size_t offset;     // in that, or else in the arena
  int first_use, last_use;
  Buffer *next, *next_of_tensor;
};

// The host's uint8 is copied to and from int8, which is all that the kernels know.
static inline bool needs_flipping(const Tensor *tensor) { return tensor->is_unsigned && !tensor->constant; }

// `variant` is that of the tensor's patches.
Buffer describe_buffer(const Tensor *tensor, Layout layout, const Variant *variant, int time);

// Lets a node's buffers share memory as far as its method asks and they can.
void share_memory(const Kernel *kernel, Buffer *const *inputs, Buffer *output);

// Gives the buffers their places, reusing those of buffers that are done with. Afterwards no parent has a parent.
// False if memory runs out.
bool place_buffers(Buffer *first, size_t *arena_bytes);

// With the spare vector that a lane shift may read after it.
static inline size_t footprint(size_t bytes) { return (bytes / MAX_VECTOR_BYTES + 2) * MAX_VECTOR_BYTES; }
