// The vector kernels. The build compiles this file once for each name in targets.h.
#include "averages.h"
#include "channelwise.h"
#include "convert.h"
#include "convolve.h"
#include "matrix_product.h"
#include "rowwise.h"
#if IS_INT8
#include "int8_channel_last.h"
#elif ELEMENT_BITS == 32
#include "channel_last.h"
#include "multiply.h"
#endif

#define LOOP_pattern LOOP_PATTERNS
#define LOOP_window LOOP_PANEL
#define LOOP_direct LOOP_DIRECT

#define DEFINE_TILE(loop, filters, height, width)                                                             \
  _Static_assert(filters * height * width <= MAX_SUMS, "the tile has too many sums");                         \
  _Static_assert(                                                                                             \
      height <= MAX_TILE_HEIGHT && width <= (LOOP_##loop == LOOP_DIRECT ? MAX_DIRECT_WIDTH : MAX_TILE_WIDTH), \
      "the tile is too large");                                                                               \
  static void loop##_##filters##x##height##x##width(const Pass *pass) {                                       \
    accumulate(LOOP_##loop, filters, height, width, pass);                                                    \
  }
TILES(DEFINE_TILE)

#define LIST_TILE(loop, filters, height, width) \
  {#loop "-" #filters "x" #height "x" #width,   \
   LOOP_##loop,                                 \
   filters,                                     \
   height,                                      \
   width,                                       \
   loop##_##filters##x##height##x##width,       \
   HAS_WIDE_ENTRIES(LOOP_##loop, filters)},
static const Tile tiles[] = {TILES(LIST_TILE)};

const Variant VARIANT = {
    .name = NAME,
    .kernels = KERNEL_NAMES(NAME),
    .precision = IS_INT8              ? INT8
                 : ELEMENT_BITS == 16 ? FP16
                                      : FP32,
    .lanes = LANES,
    .vector_bytes = VECTOR_BYTES,
    .stored_offset = STORED_OFFSET,
    .product_cost = PRODUCT_COST,
    .lookup_cost = LOOKUP_COST,
    .pairs_saturate = PAIRS_SATURATE,
    .depthwise_lines = DEPTHWISE_LINES,
    .floats = &FLOAT_VARIANT,
    .tiles = tiles,
    .tile_count = sizeof tiles / sizeof *tiles,
    .convolve = convolve,
    .convolve_rows = convolve_rows,
    .run_channelwise = run_channelwise,
    .to_patches = to_patches,
    .from_patches = from_patches,
    .run_steps = run_steps,
    .average_pool = average_pool,
    .sum_planes = sum_planes,
    .sum_channels = sum_channels,
    .softmax = softmax,
    .multiply_matrix = multiply_matrix,
#if IS_INT8
    .transpose = transpose_bytes,
    .pack_table = pack_table,
    .apply_int8 = apply_int8,
    .multiply_int8 = multiply_int8,
#elif ELEMENT_BITS == 32
    .functions = functions,
    .sum_slice = sum_slice,
    .multiply_rows = multiply_rows,
    .blend = blend,
    .quantise = quantise_floats,
    .dequantise = dequantise_bytes,
    .transpose = transpose_matrix,
#endif
};
