#include "arena.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

struct Arena {
  void *memory;
  size_t bytes;
  int holders;
};

static size_t whole_vectors(size_t bytes) {
  return (bytes + MAX_VECTOR_BYTES - 1) / MAX_VECTOR_BYTES * MAX_VECTOR_BYTES;
}

// With the spare vector that a lane shift may read. The first buffer has one before it too.
static size_t footprint(const Buffer *buffer) { return whole_vectors(buffer->bytes) + MAX_VECTOR_BYTES; }

static bool collide(const Buffer *a, const Buffer *b) {
  return a->first_step <= b->last_step && b->first_step <= a->last_step && a->offset < b->offset + footprint(b) &&
         b->offset < a->offset + footprint(a);
}

static void place_lowest(const Plan *plan, Buffer *buffer) {
  buffer->offset = MAX_VECTOR_BYTES;
  for (bool moved = true; moved;) {
    moved = false;
    for (const Buffer *placed = plan->buffers; placed < buffer; placed++)
      if (!placed->is_external && collide(buffer, placed)) {
        buffer->offset = placed->offset + footprint(placed);
        moved = true;
      }
  }
}

void place_buffers(Plan *plan, int threads) {
  plan->scratch_offset = MAX_VECTOR_BYTES;
  for (Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
    if (buffer->is_external) continue;
    place_lowest(plan, buffer);
    if (plan->scratch_offset < buffer->offset + footprint(buffer))
      plan->scratch_offset = buffer->offset + footprint(buffer);
  }
  for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
    const size_t needed = step->packed ? whole_vectors(scratch_vectors(step->packed) * step->variant->vector_bytes) : 0;
    if (plan->scratch_bytes < needed) plan->scratch_bytes = needed;
  }
  plan->arena_bytes = plan->scratch_offset + plan->scratch_bytes * threads;
}

Arena *create_arena(void) {
  Arena *arena = calloc(1, sizeof *arena);
  return arena ? share_arena(arena, 0) : NULL;
}

Arena *share_arena(Arena *arena, size_t bytes) {
  if (arena->bytes < bytes) arena->bytes = bytes;
  arena->holders++;
  return arena;
}

void release_arena(Arena *arena) {
  if (!arena || --arena->holders) return;
  free(arena->memory);
  free(arena);
}

// calloc leaves fresh pages untouched, so they cost no load time.
bool allocate_arena(Arena *arena) {
  arena->memory = calloc(arena->bytes + MAX_VECTOR_BYTES, 1);
  if (!arena->memory) return false;
  // A tile's positions are a page or more apart. This is only advice, and many systems decline it.
  const uintptr_t start = ((uintptr_t)arena->memory + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
  const uintptr_t end = ((uintptr_t)arena->memory + arena->bytes) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
  if (start < end) madvise((void *)start, end - start, MADV_HUGEPAGE);
  return true;
}

char *arena_memory(const Arena *arena) { return (char *)whole_vectors((uintptr_t)arena->memory); }
