// A variant is the vector kernels compiled for one instruction set and one precision.
//
//   tile    the outputs that stay in registers, as rows and columns of vectors, for one filter or for four
//   panel  the inputs that a tile needs from one block of channels, copied together so that they stay in cache
//   packed row     one filter's weights for one block, or those of four filters that go together
//   entry   one place in the panel, and the weight by which each filter of the packed row multiplies it
#pragma once

#include "layout.h"

typedef struct PackedLayer PackedLayer;
typedef struct Pass Pass;
typedef struct SliceColumn SliceColumn;

typedef enum { FP32, FP16, INT8 } Precision;

typedef enum {
  LOOP_PATTERNS,  // four-tap kernels sorted by pattern class (patterns.h), and then entries
  LOOP_PANEL,     // entries alone
  LOOP_DIRECT,    // the same for a 1x1 layer, which needs no panel; the tile is a row of consecutive positions
} Loop;

// Packed weights' offsets count in these, which x86 scales for free.
enum { OFFSET_BYTES = 8, MAX_PANEL_BYTES = OFFSET_BYTES * UINT16_MAX, DENSE_FILTERS = 4 };

// The packed rows of some filters for one block, in the order in which they are used. For each packed row, `codes`
// holds its first filter, how many kernels it has of each pattern class if the loop has pattern classes, its number of
// entries, and then the offset of each tap group and entry. In `weights`, a packed row of the first block starts with
// its biases.
typedef struct {
  const uint16_t *codes;
  const void *weights;
  int rows;
} PackedWeights;

typedef struct {
  const char *name;
  Loop loop;
  int filters, height, width;
  void (*accumulate)(const Pass *pass);
} Tile;

// A multiply-add takes about four cycles and two start in each, so small tiles keep several sets of sums, and take
// that many entries at a time.
static inline int sum_sets(int sums) { return sums >= 7 ? 1 : sums >= 4 ? 2 : 4; }

typedef struct {
  const char *pattern, *unstructured, *pointwise, *dense, *depthwise, *matrix;
} KernelNames;

#define KERNEL_NAMES(name) \
  {"pattern3x3/" name, "unstructured/" name, "conv1x1/" name, "dense/" name, "depthwise/" name, "sparse-fc/" name}

typedef struct {
  const void *input, *residual;
  void *result, *scratch;
} Tensors;

// Each of a variant's functions does one task: a tile, or a row of every patch.
typedef struct {
  const char *name;
  KernelNames kernels;
  Precision precision;
  int lanes;  // zero for the reference kernel, which has none of the rest
  int vector_bytes;
  int stored_offset;    // added to int8 values in patches, since x86 multiplies unsigned bytes by signed ones
  double product_cost;  // the instructions in one multiply-add
  const Tile *tiles;
  int tile_count;
  void (*convolve)(const PackedLayer *, Tensors, int task);
  void (*run_channelwise)(const PackedLayer *, Tensors, int row);
  void (*to_patches)(Layout, Extent, const void *channel_last, void *patches, int row);
  void (*from_patches)(Layout, Extent, const void *patches, void *channel_last, int row);
  // Only in fp32. Writes the sums of a slice (matrix.h) for one panel, row by row.
  void (*sum_slice)(const SliceColumn *first, const SliceColumn *end, const float *panel, const float *biases, Range,
                    float *sums);
} Variant;

static inline size_t layout_bytes(const Variant *variant, Layout layout, Extent extent) {
  const bool as_int8 = variant->precision == INT8;
  if (!is_patches(layout)) return extent_size(extent) * (as_int8 ? 1 : sizeof(float));
  return (size_t)patch_positions(layout) * position_pitch(extent.channels, as_int8) * variant->vector_bytes;
}

// Null if this build or this CPU lacks it. "auto" is the fastest vector variant.
const Variant *find_variant(const char *isa, Precision precision);

// How many times faster XNNPACK can multiply than this variant, with the CPU's matrix instructions.
double dense_advantage(const Variant *variant);
