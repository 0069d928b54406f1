#include "arena.h"

#include <stdlib.h>
#include <string.h>

static size_t whole_vectors(size_t floats) { return (floats + MAX_LANES - 1) / MAX_LANES * MAX_LANES; }

// With the spare vector that a lane shift may read. The first buffer has one before it too.
static size_t footprint(const Buffer *buffer) {
  return whole_vectors(layout_floats(buffer->layout, buffer->extent)) + MAX_LANES;
}

static bool collide(const Buffer *a, const Buffer *b) {
  return a->first_step <= b->last_step && b->first_step <= a->last_step && a->offset < b->offset + footprint(b) &&
         b->offset < a->offset + footprint(a);
}

static void place_lowest(const Plan *plan, Buffer *buffer) {
  buffer->offset = MAX_LANES;
  for (bool moved = true; moved;) {
    moved = false;
    for (const Buffer *placed = plan->buffers; placed < buffer; placed++)
      if (!placed->is_external && collide(buffer, placed)) {
        buffer->offset = placed->offset + footprint(placed);
        moved = true;
      }
  }
}

bool allocate_arena(Plan *plan, int threads) {
  plan->scratch_offset = MAX_LANES;
  for (Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
    if (buffer->is_external) continue;
    place_lowest(plan, buffer);
    if (plan->scratch_offset < buffer->offset + footprint(buffer))
      plan->scratch_offset = buffer->offset + footprint(buffer);
  }
  for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++)
    if (step->packed && plan->scratch_floats < scratch_floats(step->packed))
      plan->scratch_floats = whole_vectors(scratch_floats(step->packed));

  const size_t bytes = (plan->scratch_offset + plan->scratch_floats * threads) * sizeof(float);
  void *arena;
  if (posix_memalign(&arena, MAX_LANES * sizeof(float), bytes)) return false;
  plan->arena = memset(arena, 0, bytes);
  return true;
}
