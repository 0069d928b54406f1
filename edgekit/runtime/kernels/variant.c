// The vector kernel. The build compiles this file once for each instruction set.

// Tiles that leave room in sixteen registers for three weights and an input.
#define SMALL_TILES(X) X(3, 4) X(2, 6) X(2, 5) X(3, 3) X(2, 4) X(1, 7) X(2, 3) X(1, 5) X(2, 2) X(1, 3) X(1, 2) X(1, 1)

#if defined(ISA_AVX512)
#define ISA "avx512"
#define VARIANT avx512_variant
#define LANES 16
#define WINDOW_BYTES (36 << 10)
#define TILES(X) X(4, 4) X(2, 7) SMALL_TILES(X)
#elif defined(ISA_AVX2)
#define ISA "avx2"
#define VARIANT avx2_variant
#define LANES 8
#define WINDOW_BYTES (24 << 10)
#define TILES(X) SMALL_TILES(X)
#elif defined(ISA_NEON)
#define ISA "neon"
#define VARIANT neon_variant
#define LANES 4
#define WINDOW_BYTES (24 << 10)
#define TILES(X) X(4, 5) X(4, 4) X(2, 7) SMALL_TILES(X)
#endif

#include "accumulate.h"
#include "packing.h"

_Static_assert(WINDOW_BYTES <= UINT16_MAX, "offsets into the window are 16 bits wide");

enum { MAX_WINDOW_SIDE = 16, MAX_WINDOW_POSITIONS = 128, FILTERS_AT_ONCE = 16 };

// Where one row or column of a window comes from. Past its own patch's edge, a lane reads its neighbour's.
typedef struct {
  int position;
  int patches_over;
  Mask inside;  // the lanes whose pixel is in the image; the others are padding
} Line;

// One position of a window, for the first channel.
typedef struct {
  Mask inside;
  ptrdiff_t source;
  int slot;
} Position;

INLINE Line locate_line(int offset, int patch_side, Mask patch_numbers, int image_side) {
  const int patches_over = offset >= 0 ? offset / patch_side : -divide_up(-offset, patch_side);
  const Mask pixels = patch_numbers * patch_side + offset;
  return (Line){offset - patches_over * patch_side, patches_over, (pixels >= 0) & (pixels < image_side)};
}

static int locate_window(const PackedConv *packed, int top, int left, Position *positions) {
  const Layout layout = packed->tiling.input;
  const WindowShape *window = &packed->tiling.window;
  const Extent extent = packed->conv.input;
  const Slide slide = packed->conv.slide;
  Mask grid_rows, grid_columns;
  for (int lane = 0; lane < LANES; lane++) {
    grid_rows[lane] = lane / layout.grid_width;
    grid_columns[lane] = lane % layout.grid_width;
  }
  Line columns[MAX_WINDOW_SIDE];
  for (int x = 0; x < window->columns; x++)
    columns[x] =
        locate_line(left * slide.stride_x - slide.pad_left + x, layout.patch_width, grid_columns, extent.width);

  int count = 0;
  // A strided 1x1 layer skips the pixels in between.
  for (int y = 0; y < window->rows; y += slide.height == 1 ? slide.stride_y : 1) {
    const Line row =
        locate_line(top * slide.stride_y - slide.pad_top + y, layout.patch_height, grid_rows, extent.height);
    for (int x = 0; x < window->columns; x += slide.width == 1 ? slide.stride_x : 1) {
      // Shifting lanes is a misaligned load. A shift of a whole vector or more leaves no lane inside.
      const int shift = row.patches_over * layout.grid_width + columns[x].patches_over;
      const ptrdiff_t position = (ptrdiff_t)row.position * layout.patch_width + columns[x].position;
      positions[count++] = (Position){
          .inside = row.inside & columns[x].inside,
          .source = position * extent.channels * LANES + (shift > -LANES && shift < LANES ? shift : 0),
          .slot = window_slot(window, slide, y, x),
      };
    }
  }
  return count;
}

// All filters then share this one copy of their inputs, padding included.
static void fill_window(const Position *positions, int count, const float *input, int channels, int vectors_per_channel,
                        Vector *window) {
  for (const Position *position = positions; position < positions + count; position++) {
    const float *from = input + position->source;
    const Mask inside = position->inside;
    Vector *to = window + position->slot;
    _Pragma("clang loop unroll_count(4)") for (int channel = 0; channel < channels; channel++) {
      *to = (Vector)((Mask)load(from) & inside);
      from += LANES;
      to += vectors_per_channel;
    }
  }
}

// `side` is 2 to pool and otherwise 1. It and `adds` are constants, which takes their tests out of the loops.
INLINE void finish_tile(const PackedConv *packed, int side, bool adds, int top, int left, int group, const Vector *sums,
                        const Vector *residual, Vector *result) {
  const Tile tile = *packed->tiling.tile;
  const Layout layout = packed->tiling.output;
  const ptrdiff_t filters = packed->conv.output.channels;
  const int rows = min_int(tile.height, layout.patch_height - top),
            columns = min_int(tile.width, layout.patch_width - left);
  const Range before_add = packed->conv.before_add;
  const Range last = adds ? packed->conv.after_add : chain_ranges(before_add, packed->conv.after_add);
  const float *bias = packed->bias;
  const int end = packed->group_starts[group + 1];

  for (int first = packed->group_starts[group]; first < end; first += FILTERS_AT_ONCE)
    for (int y = 0; y < rows; y += side)
      for (int x = 0; x < columns; x += side) {
        Vector *to = result + ((top + y) / side * (layout.patch_width / side) + (left + x) / side) * filters;
        for (int filter = first; filter < min_int(first + FILTERS_AT_ONCE, end); filter++) {
          Vector largest;
          UNROLLED for (int i = 0; i < side * side; i++) {
            const int row = y + i / side, column = x + i % side;
            Vector value = sums[(filter * tile.height + row) * tile.width + column] + bias[filter];
            if (adds)
              value = clamp_vector(value, before_add) +
                      residual[((top + row) * layout.patch_width + left + column) * filters + filter];
            largest = i ? larger(largest, value) : value;
          }
          to[filter] = clamp_vector(largest, last);
        }
      }
}

static void run_task(const PackedConv *packed, const float *input, const float *residual, float *result, float *scratch,
                     int task) {
  const Tiling *tiling = &packed->tiling;
  const int group = task % packed->groups, tile = task / packed->groups;
  const int top = tile / packed->tiles_across * tiling->tile->height;
  const int left = tile % packed->tiles_across * tiling->tile->width;
  float *window = scratch, *sums = scratch + window_floats(tiling);

  Position positions[MAX_WINDOW_POSITIONS];
  const int count = locate_window(packed, top, left, positions);
  for (int block = 0; block < packed->blocks; block++) {
    const int first_channel = block * tiling->block_channels;
    const int channels = min_int(tiling->block_channels, packed->conv.input.channels - first_channel);
    fill_window(positions, count, input + first_channel * LANES, channels, tiling->window.vectors_per_channel,
                (Vector *)window);
    tiling->tile->accumulate(packed->streams[group * packed->blocks + block], window, sums, block == 0);
  }

#define FINISH(side, adds) \
  finish_tile(packed, side, adds, top, left, group, (Vector *)sums, (const Vector *)residual, (Vector *)result)
  if (packed->conv.pools) packed->conv.adds ? FINISH(2, true) : FINISH(2, false);
  else packed->conv.adds ? FINISH(1, true) : FINISH(1, false);
}

#define DEFINE_TILE(height, width)                                                                         \
  _Static_assert(height * width <= MAX_SUMS && 2 * width + 1 <= MAX_WINDOW_SIDE &&                         \
                     (2 * height + 1) * (2 * width + 1) <= MAX_WINDOW_POSITIONS,                           \
                 "the tile is too large");                                                                 \
  static void accumulate_##height##x##width(Stream stream, const float *window, float *sums, bool fresh) { \
    accumulate(height, width, stream, window, sums, fresh);                                                \
  }
TILES(DEFINE_TILE)

#define LIST_TILE(height, width) {height, width, accumulate_##height##x##width},
static const Tile tiles[] = {TILES(LIST_TILE)};

const Variant VARIANT = {
    .name = ISA,
    .pattern_kernel = "pattern3x3/" ISA,
    .shortcut_kernel = "conv1x1/" ISA,
    .lanes = LANES,
    .window_bytes = WINDOW_BYTES,
    .tiles = tiles,
    .tile_count = sizeof tiles / sizeof *tiles,
    .run_task = run_task,
};
