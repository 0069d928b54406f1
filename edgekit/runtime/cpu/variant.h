// A variant is the vector kernels compiled for one instruction set and one precision.
//
//   tile        the outputs that stay in registers, as rows and columns of vectors, for one filter or for four
//   panel       the inputs that a tile needs from one block of channels, copied together so that they stay in cache
//   packed row  one filter's weights for one block, or those of four filters that go together
//   entry       one place in the panel, and the weight by which each filter of the packed row multiplies it
//   strip       neighbouring outputs in one row of a depthwise layer, which share their loads
#pragma once

#include "graph/graph.h"
#include "layout.h"

typedef struct Int8Matrix Int8Matrix;
typedef struct PackedLayer PackedLayer;
typedef struct Pass Pass;
typedef struct SliceColumn SliceColumn;

typedef enum { FP32, FP16, INT8 } Precision;

typedef enum {
  LOOP_PATTERNS,  // four-tap kernels sorted by pattern class (graph/patterns.h), and then entries
  LOOP_PANEL,     // entries alone
  LOOP_DIRECT,    // the same for a 1x1 layer, which needs no panel; the tile is a row of consecutive positions
} Loop;

// Offsets into a panel count in these, which x86 scales for free. A direct loop's count units.
enum { OFFSET_BYTES = 8, MAX_PANEL_BYTES = OFFSET_BYTES * UINT16_MAX };
enum { MAX_TILE_HEIGHT = 4, MAX_TILE_WIDTH = 7, MAX_DIRECT_WIDTH = 16, MAX_STRIP = 8, MAX_INT8_STRIP_INPUTS = 32 };
enum { SOFTMAX_POSITIONS = 4 };

// The packed rows of some filters for one block, in the order in which they are used. For each, `codes` holds its
// first filter, how many kernels it has of each pattern class if the loop has those, its number of entries, and then
// the offset of each tap group and entry. In `weights`, a packed row of the first block starts with its biases.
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
  bool has_wide_entries;  // saturation.h; their number comes before that of the others
} Tile;

// A multiply-add takes about four cycles and two start in each, so small tiles keep several sets of sums, and take
// that many entries at a time.
static inline int sum_sets(int sums) { return sums >= 7 ? 1 : sums >= 3 ? 2 : 4; }

typedef struct {
  const char *pattern, *unstructured, *pointwise, *dense, *depthwise, *sparse_matrix, *dense_matrix;
} KernelNames;

#define KERNEL_NAMES(name)                                                   \
  {"pattern3x3/" name, "unstructured/" name, "conv1x1/" name, "dense/" name, \
   "depthwise/" name,  "sparse-fc/" name,    "dense-fc/" name}

enum { FAULT_BYTES = 128 };

// Where a node's tensors lie in one run.
typedef struct {
  View input, output;
  View steps[MAX_STEPS];  // the operand of each step that has one
  const View *inputs;     // all of them
  char *error;            // for an op that can find fault with its input
} Operands;

typedef struct {
  int first_channel, end_channel, first_row, end_row;
} Region;

typedef struct {
  int first, end;
} Positions;

// Channel-last weights that are known only when the model runs. The steps count in elements.
typedef struct {
  const char *data;
  size_t channel_step, filter_step;
  Quantisation quantisation;
} Matrix;

// One element-wise function over `count` vectors, which need not be aligned. `operands` may be null, for `a`.
typedef void Apply(void *to, const void *from, const void *operands, size_t count, float a, float b);

typedef void Convert(Layout, Extent, char *channel_last, View patches, int row);

typedef struct Variant Variant;
struct Variant {
  const char *name;
  KernelNames kernels;
  Precision precision;
  int lanes;  // zero for the reference kernels, which have none of the rest
  int vector_bytes;
  int stored_offset;      // added to int8 values in patches, since x86 multiplies unsigned bytes by signed ones
  double product_cost;    // the instructions in one multiply-add
  double lookup_cost;     // and in looking up a vector's bytes in a table
  bool pairs_saturate;    // in a quad, the first two products and the last two each add up in 16 bits
  int depthwise_lines;    // that one of an int8 depthwise layer's multiply-adds covers
  const Variant *floats;  // in fp32, with vectors of the same size
  const Tile *tiles;
  int tile_count;
  // A task is one tile of one group of filters. Going by rows needs a tile that is one row high.
  void (*convolve)(const PackedLayer *, const Operands *, int task, void *scratch);
  void (*convolve_rows)(const PackedLayer *, const Operands *, int first, int end, void *scratch);
  // Depthwise layers and max-pools. A region's channels start at a whole quad.
  void (*run_channelwise)(const PackedLayer *, const Operands *, Region);
  Convert *to_patches, *from_patches;

  void (*run_steps)(const PackedLayer *, const Operands *, Region);
  void (*average_pool)(const PackedLayer *, const Operands *, Region);
  void (*sum_planes)(const PackedLayer *, const Operands *, Region, float factor);
  void (*sum_channels)(const PackedLayer *, const Operands *, Positions, float factor);
  void (*softmax)(const PackedLayer *, const Operands *, Positions, float factor, void *scratch);
  // The region is one row high.
  void (*multiply_matrix)(const PackedLayer *, const Operands *, Region, Matrix, void *scratch);
  // Not in fp16. to[column][row] = from[row][column], with these many elements between the rows of each.
  void (*transpose)(void *to, size_t to_step, const void *from, size_t from_step, int rows, int columns);

  // Only in int8.
  void (*pack_table)(Table *);
  // Like Apply, on bytes that have the stored offset.
  void (*apply_int8)(const Step *, void *to, const void *from, const void *operands, size_t count);
  // Some of a matrix's slices (int8_matrix.h) times one vector.
  void (*multiply_int8)(const Int8Matrix *, int first, int end, const char *inputs, char *result, void *scratch);

  // Only in fp32, for channel-last tensors.
  Apply *const *functions;
  // Writes the sums of a slice (matrix.h) for one panel, row by row.
  void (*sum_slice)(const SliceColumn *first, const SliceColumn *end, const float *panel, const float *biases,
                    float *sums);
  // The products of a dense matrix's rows from `first` to `end`, for `batch` vectors.
  void (*multiply_rows)(const Weights *, int first, int end, const float *inputs, int batch, float *result);
  void (*blend)(float *to, const float *first, const float *second, float share_of_second, size_t count);
  void (*quantise)(int8_t *to, const float *from, size_t count, Quantisation);
  void (*dequantise)(float *to, const int8_t *from, size_t count, Quantisation);
};

static inline size_t element_bytes(const Variant *variant) { return (size_t)(variant->vector_bytes / variant->lanes); }

// Null if this build or this CPU lacks it. "auto" is the fastest vector variant.
const Variant *find_variant(const char *isa, Precision precision);
// Its code may not run on this CPU.
const Variant *widest_variant(Precision precision);

// How many times faster XNNPACK can multiply than this variant, with the CPU's matrix instructions.
double dense_advantage(const Variant *variant);
bool has_i8mm(void);
bool has_vbmi(void);  // x86 only
