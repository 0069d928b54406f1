// A variant is the vector kernel compiled for one instruction set.
//
//   tile    the outputs of one filter that stay in registers, as rows and columns of vectors
//   window  the inputs that a tile needs from one block of channels, copied together so that they stay in L1
#pragma once

#include "layer.h"

typedef struct PackedConv PackedConv;

// The weights of some filters for one block of channels, in the order in which they are used.
// For each filter, `codes` holds its number, how many kernels it has of each form, and then each
// stroke's byte offset in the window; `weights` holds four taps per kernel.
typedef struct {
  const uint16_t *codes;
  const float *weights;
  int filters;
} Stream;

typedef struct {
  int height, width;
  // Adds the stream's products to `sums`, one tile per filter; or, if `fresh`, sets them.
  void (*accumulate)(Stream stream, const float *window, float *sums, bool fresh);
} Tile;

typedef struct {
  const char *name;
  const char *pattern_kernel, *shortcut_kernel;
  int lanes;  // zero for the reference kernel, which has none of the rest
  int window_bytes;
  const Tile *tiles;
  int tile_count;
  void (*run_task)(const PackedConv *, const float *input, const float *residual, float *result, float *scratch,
                   int task);
} Variant;

// Null if this build or this CPU lacks it. "auto" is the fastest vector variant.
const Variant *find_variant(const char *name);

// Rows of a window are this long whatever the stride, so that one loop serves every layer.
static inline int window_row_length(int tile_width) { return tile_width + 2; }
