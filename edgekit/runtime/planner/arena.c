#include "arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cpu/layout.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

static size_t alignment_of(size_t bytes) { return bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : MAX_VECTOR_BYTES; }

// calloc leaves fresh pages untouched, so they cost no load time, and those skipped for alignment no memory.
bool grow_arena(Arena *arena, size_t bytes) {
  if (arena->bytes >= bytes) return true;
  void *memory = calloc(bytes + alignment_of(bytes), 1);
  if (!memory) return false;
  free(arena->memory);
  *arena = (Arena){memory, bytes};
  // A tile's channels are a page or more apart. This is only advice, and many systems decline it.
  if (bytes >= HUGE_PAGE_BYTES) madvise(arena_memory(arena), bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
  return true;
}

void free_arena(Arena *arena) { free(arena->memory); }

char *arena_memory(const Arena *arena) {
  return (char *)arena->memory + -(uintptr_t)arena->memory % alignment_of(arena->bytes);
}
