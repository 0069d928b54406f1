// The memory for activations. Partitions of one graph run one after another, so they share a single block.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  void *memory;
  size_t bytes;
} Arena;

// Afterwards it has at least this many bytes, but not what it held. False if memory runs out.
bool grow_arena(Arena *arena, size_t bytes);
void free_arena(Arena *arena);

char *arena_memory(const Arena *arena);
