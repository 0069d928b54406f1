// Fills a tile's panel. All filters then share this one copy of their inputs, padding included.
#pragma once

#include "steps.h"

INLINE Mask mask_of(const Lines *lines, int line) { return ((const Mask *)lines->masks)[line]; }

// `units` is a constant. They share the work of locating each input.
INLINE void copy_units(const PackedLayer *packed, int units, int top, int left, View input, Vector *to) {
  const PanelShape shape = packed->tiling.panel;
  const Lines rows = packed->rows, columns = packed->columns;
  const Vector padding = IS_INT8 ? splat_stored(packed->layer.padding) : (Vector){0};
  for (int y = 0; y < shape.rows.count; y++) {
    const int row = top + packed->panel_rows[y];
    const char *start = input.data + rows.offsets[row];
    const Mask row_mask = mask_of(&rows, row);
    ROLLED for (int x = 0; x < shape.columns.count; x++, to++) {
      const int column = left + packed->panel_columns[x];
      const char *from = start + columns.offsets[column];
      const Mask inside = row_mask & mask_of(&columns, column);
      UNROLLED for (int i = 0; i < units; i++) {
        to[i * shape.unit_length] = choose(inside, load(from + i * input.plane), padding);
      }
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
  const Unsigned x = (Unsigned)*a, y = (Unsigned)*b;
  const Mask low = splat(bits == 8 ? 0x00ff00ff : 0x0000ffff);
  *a = choose(low, (Vector)x, (Vector)(y << bits));
  *b = choose(low, (Vector)(x >> bits), (Vector)y);
#endif
}

// Four taps of four channels are a 4x4 matrix of bytes in each lane, and its transpose is the four channels' planes.
// Inlined, its loops would run out of registers.
__attribute__((noinline)) static void gather_planes(const PackedLayer *packed, int quads, Vector *panel) {
  const PanelShape shape = packed->tiling.panel;
  const int height = packed->tiling.tile->height, width = packed->tiling.tile->width;
  int tap_slots[PATTERN_TAPS], cells[MAX_TILE_HEIGHT * MAX_TILE_WIDTH];
  for (int tap = 0; tap < PATTERN_TAPS; tap++)
    tap_slots[tap] = panel_slot(&shape, tap / PATTERN_SIDE, tap % PATTERN_SIDE);
  // A tile's rows are too short for a loop each.
  int count = 0;
  for (int y = 0; y < height; y++) ROLLED for (int x = 0; x < width; x++) cells[count++] = y * shape.columns.count + x;
  ptrdiff_t sources[MAX_PLANES][CLASS_TAPS];
  for (int plane = 0; plane < shape.planes; plane++)
    UNROLLED for (int i = 0; i < CLASS_TAPS; i++) sources[plane][i] = tap_slots[packed->planes.taps[plane][i]];
  const ptrdiff_t length = shape.plane_length;
  for (Vector *unit = panel; unit < panel + quads * shape.unit_length; unit += shape.unit_length) {
    Vector *to = unit + shape.planes_start;
    ROLLED for (int plane = 0; plane < shape.planes; plane++, to += QUAD * length) {
      const Vector *from[CLASS_TAPS];
      UNROLLED for (int i = 0; i < CLASS_TAPS; i++) from[i] = unit + sources[plane][i];
      ROLLED for (int number = 0; number < count; number++) {
        const ptrdiff_t cell = cells[number];
        Vector square[] = {from[0][cell], from[1][cell], from[2][cell], from[3][cell]};
        swap_corners(&square[0], &square[1], 8);
        swap_corners(&square[2], &square[3], 8);
        swap_corners(&square[0], &square[2], 16);
        swap_corners(&square[1], &square[3], 16);
        UNROLLED for (int i = 0; i < QUAD; i++) to[i * length + cell] = square[i];
      }
    }
  }
}
#endif

// `top` and `left` are the tile's first output.
static void fill_panel(const PackedLayer *packed, int top, int left, View input, int units, Vector *panel) {
  top *= packed->layer.slide.stride_y;
  left *= packed->layer.slide.stride_x;
  for (int unit = 0; unit < units; unit += 4, input.data += 4 * input.plane) {
    Vector *to = panel + unit * packed->tiling.panel.unit_length;
    if (units - unit >= 4) copy_units(packed, 4, top, left, input, to);
    else if (units - unit == 3) copy_units(packed, 3, top, left, input, to);
    else if (units - unit == 2) copy_units(packed, 2, top, left, input, to);
    else copy_units(packed, 1, top, left, input, to);
  }
#if IS_INT8
  if (packed->tiling.panel.planes) gather_planes(packed, units, panel);
#endif
}
