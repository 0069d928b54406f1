#include "pool.h"

#include <stdint.h>
#include <stdlib.h>

// Each allocation is malloc's own, so that a sanitiser knows its end. It starts with the address of the one before.
void *pool_allocate(Pool *pool, size_t bytes) {
  void **block = calloc(bytes + POOL_ALIGNMENT, 1);
  if (!block) return NULL;
  *block = pool->newest;
  pool->newest = block;
  return (char *)block + POOL_ALIGNMENT - (uintptr_t)block % POOL_ALIGNMENT;
}

void pool_free(Pool *pool) {
  while (pool->newest) {
    void **block = pool->newest;
    pool->newest = *block;
    free(block);
  }
}
