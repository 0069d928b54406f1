// Where the inputs around a position are. Past its own patch's edge, a lane reads its neighbour's.
#pragma once

#include "cpu/layout.h"
#include "vector.h"

// One row or one column. A position's offset is the sum of the two, and its lanes are those that both have inside.
typedef struct {
  Mask inside;  // the lanes whose pixel is in the image; the others are padding
  ptrdiff_t offset;
  int shift;  // in lanes
} Line;

typedef struct {
  Ints first_pixels;  // of each lane's patch
  int patch_side, image_side, lanes_apart;
  ptrdiff_t step;
} Axis;

typedef struct {
  Axis down, across;
} Axes;

INLINE Axes axes_of(Layout layout, Extent extent) {
  const ptrdiff_t step = position_pitch(extent.channels, IS_INT8) * VECTOR_BYTES;
  Axes axes = {{{0}, layout.patch_height, extent.height, layout.grid_width, step * layout.patch_width},
               {{0}, layout.patch_width, extent.width, 1, step}};
  Floats lanes;
  UNROLLED for (int lane = 0; lane < LANES; lane++) lanes[lane] = (float)lane + 0.5f;
  // Vectors have no integer division.
  const Ints rows = __builtin_convertvector(lanes / (float)layout.grid_width, Ints);
  axes.down.first_pixels = rows * layout.patch_height;
  axes.across.first_pixels = (__builtin_convertvector(lanes, Ints) - rows * layout.grid_width) * layout.patch_width;
  return axes;
}

// `position` counts from the start of the patch, and may lie outside it.
INLINE Line locate_line(const Axis *axis, int position) {
  const int side = axis->patch_side;
  const int patches_over = position < 0 ? -divide_up(-position, side) : position < side ? 0 : position / side;
  const Ints pixels = axis->first_pixels + position;
  return (Line){__builtin_convertvector((pixels >= 0) & (pixels < axis->image_side), Mask),
                (position - patches_over * side) * axis->step, patches_over * axis->lanes_apart};
}

// In bytes. Shifting lanes is a misaligned load. A shift of a whole vector or more leaves no lane inside.
INLINE ptrdiff_t crossing(const Line *row, const Line *column) {
  const int shift = row->shift + column->shift;
  return row->offset + column->offset + (shift > -LANES && shift < LANES ? shift * (ptrdiff_t)sizeof(Element) : 0);
}
