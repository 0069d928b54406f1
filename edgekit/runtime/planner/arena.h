// The memory for activations. Partitions of one graph run one after another, so they share a single block.
#pragma once

#include "plan.h"

typedef struct Arena Arena;

// Gives a plan's buffers their places, reusing those of buffers that are done with.
void place_buffers(Plan *plan, int threads);

// Null if memory runs out. The arena lasts until its creator and each sharer have released it.
Arena *create_arena(void);
Arena *share_arena(Arena *arena, size_t bytes);
void release_arena(Arena *arena);

// Once every sharer has said what it needs. False if memory runs out.
bool allocate_arena(Arena *arena);
char *arena_memory(const Arena *arena);
