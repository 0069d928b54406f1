#include "saturation.h"

#include <stdlib.h>

// Which entries these are falls at random, so the loops below have no branch on it.
static inline bool may_saturate(uint32_t quad) {
  return max_int(abs((int8_t)quad + (int8_t)(quad >> 8)), abs((int8_t)(quad >> 16) + (int8_t)(quad >> 24))) > 128;
}

static inline __attribute__((always_inline)) int split(uint16_t *codes, uint32_t *quads, int count, int filters) {
  int end = count;
  for (int entry = 0; entry < count; entry++) {
    uint32_t *own = quads + entry * filters;
    bool splits = false;
    for (int i = 0; i < filters; i++) splits |= may_saturate(own[i]);
    for (int i = 0; i < filters; i++) own[i] ^= quads[end * filters + i] = own[i] & 0xff00ff00 & -(uint32_t)splits;
    codes[end] = codes[entry];
    end += splits;
  }
  return end;
}

int split_entries(uint16_t *codes, char *weights, int count, int filters) {
  return filters == 1 ? split(codes, (uint32_t *)weights, count, 1) : split(codes, (uint32_t *)weights, count, QUAD);
}

int sort_wide_entries(uint16_t *codes, char *weights, int count) {
  uint32_t *quads = (uint32_t *)weights;
  int wide = 0;
  for (int entry = 0; entry < count; entry++) {
    const uint32_t quad = quads[entry];
    const uint16_t code = codes[entry];
    quads[entry] = quads[wide], codes[entry] = codes[wide];
    quads[wide] = quad, codes[wide] = code;
    wide += may_saturate(quad);
  }
  return wide;
}
