// This process's resident memory.
#pragma once

#include <stdint.h>

typedef struct {
  int64_t bytes, peak_bytes;
} MemoryUse;

// Zeros if the system does not tell.
MemoryUse memory_use(void);
