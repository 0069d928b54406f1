// Encodes a convolution's filters as packed rows (variant.h), filter by filter.
#pragma once

#include "packing.h"

typedef struct {
  const uint16_t *codes;
  const char *weights;
  int code_count, weight_bytes;  // zero for a packed row that has nothing to do
} PackedRow;

typedef struct {
  PackedRow *rows;  // by block, then in the order of the filters
  int per_block;
  uint16_t *codes;
  char *weights;
  size_t code_count, weight_bytes;
} PackedRows;

// False if memory runs out. Free the rows either way.
bool encode_rows(const PackedLayer *packed, const Variant *variant, const Weights *weights, PackedRows *rows);
void free_rows(PackedRows *rows);

// The codes that say how often each of a packed row's loops repeats, which follow its filter.
static inline int loop_count(const Tile *tile) {
  return tile->loop == LOOP_PATTERNS ? CLASS_COUNT + 1 : 1 + tile->has_wide_entries;
}
