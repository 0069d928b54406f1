// AVX2 adds a quad's products up in pairs, in 16 bits that saturate. An input is at most 255, so that is exact as long
// as no pair of weights adds up to more than 128. These two deal with a packed row's other entries.
#pragma once

#include "graph/geometry.h"

// Hands their odd weights to new entries at the end, and returns how many there are now. It needs room for one more.
int split_entries(uint16_t *codes, char *weights, int count, int filters);

// Moves them to the front, for a loop that widens its operands, and returns how many they are. That saves loads, and
// costs a loop. It is for one filter.
int sort_wide_entries(uint16_t *codes, char *weights, int count);
