// Memory that is freed all at once, so that a graph or a plan needs no code to take it apart.
#pragma once

#include <stddef.h>

typedef struct {
  void *newest;
} Pool;

enum { POOL_ALIGNMENT = 64 };

// Zeros, aligned for any vector. Null if memory runs out.
void *pool_allocate(Pool *pool, size_t bytes);
void pool_free(Pool *pool);

#define POOL_ARRAY(pool, type, count) ((type *)pool_allocate(pool, (size_t)(count) * sizeof(type)))
