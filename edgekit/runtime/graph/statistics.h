// PCONV's first pass, layer information extraction: which patterns a convolution has, and how much work each loop
// would find in it. The counts are estimates from a sample of the filters, so that loading stays quick.
//
// In int8 one instruction multiplies four pairs of bytes. For the layer's common patterns, the panel holds a plane for
// each channel in which a lane is that pattern's four taps, so that a whole kernel is one entry. Other weights go by
// quads: one tap of four channels.
#pragma once

#include "patterns.h"
#include "weights.h"

enum { MAX_PLANES = 32, NO_PLANE = MAX_PLANES, DENSE_FILTERS = 4 };

typedef struct {
  int count;
  uint8_t taps[MAX_PLANES][CLASS_TAPS];
} Planes;

typedef struct {
  double classed_kernels, entries_beside_classes;
  double sparse_entries;  // with one filter in a packed row
  double dense_entries;   // with four
  double four_tap_share;  // of the weights
  Planes planes;
} Statistics;

// Null if memory runs out.
const Statistics *gather_statistics(Pool *pool, const Weights *weights, Slide slide);

// Whether a pattern with so many kernels in the layer is worth its planes.
bool has_planes_to_gain(double kernels, const Weights *weights);

// For each pattern, the first plane that has all of its taps.
void match_planes(const Planes *planes, uint8_t plane_of[PATTERN_COUNT]);
