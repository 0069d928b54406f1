// Encodes a convolution's filters as runs (variant.h), filter by filter.
#pragma once

#include "packing.h"

typedef struct {
  const uint16_t *codes;
  const char *weights;
  int code_count, weight_bytes;  // zero for a run that has nothing to do
} Run;

typedef struct {
  Run *runs;  // by block, then in the order of the filters
  int per_block;
  uint16_t *codes;
  char *weights;
  size_t code_count, weight_bytes;
} Runs;

// False if memory runs out. Free the runs either way.
bool encode_runs(const PackedLayer *packed, const Variant *variant, const Weights *weights, Runs *runs);
void free_runs(Runs *runs);

// The codes that say how often each of a run's loops repeats, which follow its filter.
static inline int loop_count(const Tile *tile) { return tile->loop == LOOP_FORMS ? FORM_COUNT + 1 : 1; }
