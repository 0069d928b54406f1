// Fills a tile's panel. All filters then share this one copy of their inputs, padding included.
#pragma once

#include "cpu/packing.h"
#include "neighbours.h"

enum { MAX_TILE_HEIGHT = 4, MAX_TILE_WIDTH = 7 };

typedef struct {
  Line rows[(MAX_TILE_HEIGHT - 1) * MAX_STRIDE + MAX_SIDE], columns[(MAX_TILE_WIDTH - 1) * MAX_STRIDE + MAX_SIDE];
  int row_slots[(MAX_TILE_HEIGHT - 1) * MAX_STRIDE + MAX_SIDE][MAX_STRIDE];
} PanelSource;

static void locate_panel(const PackedLayer *packed, int top, int left, PanelSource *source) {
  const PanelShape *panel = &packed->tiling.panel;
  const Slide slide = packed->layer.slide;
  const Axes axes = axes_of(packed->tiling.input, packed->layer.input);
  for (int y = 0; y < panel->rows; y++) {
    source->rows[y] = locate_line(&axes.down, top * slide.stride_y - slide.pad_top + y);
    for (int x = 0; x < slide.stride_x; x++) source->row_slots[y][x] = panel_slot(panel, slide, y, x);
  }
  for (int x = 0; x < panel->columns; x++)
    source->columns[x] = locate_line(&axes.across, left * slide.stride_x - slide.pad_left + x);
}

static void copy_units(const PackedLayer *packed, const PanelSource *source, const char *input, int units,
                       Vector *panel) {
  _Static_assert(MAX_STRIDE == 2, "a column's phase is its lowest bit");
  const PanelShape shape = packed->tiling.panel;
  const Slide slide = packed->layer.slide;
  const Vector padding = splat_stored(packed->layer.padding);
  const int phase_bit = slide.stride_x - 1;
  // A strided layer that is one tap wide skips the pixels in between.
  for (int y = 0; y < shape.rows; y += slide.height == 1 ? slide.stride_y : 1)
    for (int x = 0; x < shape.columns; x += slide.width == 1 ? slide.stride_x : 1) {
      const Line *row = &source->rows[y], *column = &source->columns[x];
      const char *from = input + crossing(row, column);
      const Mask inside = row->inside & column->inside;
      Vector *to = panel + source->row_slots[y][x & phase_bit] + (x >> phase_bit);
      _Pragma("clang loop unroll_count(4)") for (int unit = 0; unit < units; unit++) {
        *to = choose(inside, load(from), IS_INT8 ? padding : (Vector){0});
        from += VECTOR_BYTES;
        to += shape.unit_length;
      }
    }
}

#if IS_INT8
// Treats each pair of `bits`-wide fields in a and b as a 2x2 matrix, and transposes it.
INLINE void swap_corners(Vector *a, Vector *b, int bits) {
#if defined(__aarch64__)
  const int8x16x2_t bytes = vtrnq_s8((int8x16_t)*a, (int8x16_t)*b);
  const int16x8x2_t pairs = vtrnq_s16((int16x8_t)*a, (int16x8_t)*b);
  *a = bits == 8 ? (Vector)bytes.val[0] : (Vector)pairs.val[0];
  *b = bits == 8 ? (Vector)bytes.val[1] : (Vector)pairs.val[1];
#else
  typedef VECTOR_OF(uint32_t) Words;
  const Words x = (Words)*a, y = (Words)*b;
  const Mask low = splat(bits == 8 ? 0x00ff00ff : 0x0000ffff);
  *a = choose(low, (Vector)x, (Vector)(y << bits));
  *b = choose(low, (Vector)(x >> bits), (Vector)y);
#endif
}

// Four taps of four channels are a 4x4 matrix of bytes in each lane, and its transpose is the four channels' planes.
static void gather_planes(const PackedLayer *packed, int quads, Vector *panel) {
  const PanelShape shape = packed->tiling.panel;
  const int height = packed->tiling.tile->height, width = packed->tiling.tile->width;
  int tap_slots[PATTERN_TAPS];
  for (int tap = 0; tap < PATTERN_TAPS; tap++)
    tap_slots[tap] = panel_slot(&shape, packed->layer.slide, tap / PATTERN_SIDE, tap % PATTERN_SIDE);
  for (Vector *unit = panel; unit < panel + quads * shape.unit_length; unit += shape.unit_length)
    for (int plane = 0; plane < shape.planes; plane++) {
      const Vector *from[CLASS_TAPS];
      UNROLLED for (int i = 0; i < CLASS_TAPS; i++) from[i] = unit + tap_slots[packed->planes.taps[plane][i]];
      Vector *to = unit + plane_slot(&shape, plane, 0);
      for (int row = 0; row < height * shape.row_length; row += shape.row_length)
        ROLLED for (int cell = row; cell < row + width; cell++) {
          Vector square[] = {from[0][cell], from[1][cell], from[2][cell], from[3][cell]};
          swap_corners(&square[0], &square[1], 8);
          swap_corners(&square[2], &square[3], 8);
          swap_corners(&square[0], &square[2], 16);
          swap_corners(&square[1], &square[3], 16);
          UNROLLED for (int i = 0; i < QUAD; i++) to[i * shape.plane_length + cell] = square[i];
        }
    }
}
#endif

static void fill_panel(const PackedLayer *packed, const PanelSource *source, const char *input, int units,
                       Vector *panel) {
  copy_units(packed, source, input, units, panel);
#if IS_INT8
  if (packed->tiling.panel.planes) gather_planes(packed, units, panel);
#endif
}
