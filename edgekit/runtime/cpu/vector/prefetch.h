// A tile touches a little of each of many planes, which no core follows by itself. So in tensors that outgrow L2, the
// packed rows of each block fetch what the next block needs, a plane or so each. A direct tile's own
// inputs and results are longer runs, and gain nothing by it.
#pragma once

#include "steps.h"

enum { FAR_BYTES = 1 << 20, MOST_PREFETCHES = 3 };

// The addresses are plain numbers, as they may lie past the tensor's end.
typedef struct {
  uintptr_t next, end;  // the first row in the next plane, and past the last plane
  size_t plane, row_step, rows_bytes, width_bytes;
} Prefetch;

INLINE void prefetch_plane(Prefetch *part) {
  ROLLED for (uintptr_t row = part->next; row < part->next + part->rows_bytes; row += part->row_step) {
    ROLLED for (uintptr_t line = row & -CACHE_LINE; line < row + part->width_bytes; line += CACHE_LINE) {
      __builtin_prefetch((void *)line, 0, 2);
    }
  }
  part->next += part->plane;
}

// Those for one block. They are done before its last packed row, and then cost the others nothing.
typedef struct {
  Prefetch parts[MOST_PREFETCHES];
  int count, planes_at_once;
} Prefetches;

// Returns null once they are all done.
INLINE Prefetches *prefetch_some(Prefetches *prefetches) {
  ROLLED for (int left = prefetches->planes_at_once; left && prefetches->count; left--) {
    Prefetch *part = &prefetches->parts[prefetches->count - 1];
    prefetch_plane(part);
    prefetches->count -= part->next == part->end;
  }
  return prefetches->count ? prefetches : NULL;
}

// Rows and columns of a patch. `top` may be negative.
typedef struct {
  int top, left, height, width;
} Rectangle;

// Of some of a tensor's units, if the whole tensor is far. `planes_at_once` counts all planes until it is divided.
INLINE void add_part(Prefetches *prefetches, View view, int all_units, int first, int units, Layout layout,
                     Rectangle part) {
  const size_t plane = (size_t)view.plane, row_step = (size_t)layout.patch_width * VECTOR_BYTES;
  if (plane * all_units <= FAR_BYTES || prefetches->count == MOST_PREFETCHES) return;
  const uintptr_t start =
      (uintptr_t)plane_of(view, first) + max_int(part.top, 0) * row_step + (size_t)part.left * VECTOR_BYTES;
  prefetches->parts[prefetches->count++] = (Prefetch){
      start, start + units * plane, plane, row_step, part.height * row_step, (size_t)part.width * VECTOR_BYTES};
  prefetches->planes_at_once += units;
}

// `outputs` are those of the tile that is running `block`.
INLINE void plan_prefetches(const PackedLayer *packed, const Operands *operands, Rectangle outputs, int block, int rows,
                            Prefetches *prefetches) {
  const Tiling *tiling = &packed->tiling;
  const Slide slide = packed->layer.slide;
  const bool is_last = block == tiling->blocks - 1, is_direct = tiling->tile->loop == LOOP_DIRECT;

  prefetches->count = prefetches->planes_at_once = 0;
  if (is_last) outputs.left += outputs.width;
  if (!is_direct && outputs.left >= tiling->output.patch_width) outputs.top += outputs.height, outputs.left = 0;
  const int results = unit_count(packed->layer.output.channels, IS_INT8), shrink = packed->layer.pools;
  if (is_last && packed->groups == 1) {
    const Rectangle pooled = {outputs.top >> shrink, outputs.left >> shrink, outputs.height >> shrink,
                              outputs.width >> shrink};
    if (!is_direct) add_part(prefetches, operands->output, results, 0, results, tiling->result, pooled);
    for (int i = 0; i < packed->step_count && prefetches->count < MOST_PREFETCHES - 1; i++)
      if (reads_pixels(&packed->steps[i]))
        add_part(prefetches, operands->steps[i], results, 0, results, tiling->output, outputs);
  }
  const int units = unit_count(packed->layer.input.channels, IS_INT8),
            first = is_last ? 0 : (block + 1) * tiling->block_units;
  const Rectangle inputs = {outputs.top * slide.stride_y - slide.pad_top, outputs.left * slide.stride_x,
                            (outputs.height - 1) * slide.stride_y + slide.height,
                            outputs.width * slide.stride_x + slide.width / 2};
  if (!is_direct && !is_dilated(slide))
    add_part(prefetches, operands->input, units, first, min_int(tiling->block_units, units - first), tiling->input,
             inputs);
  if (prefetches->count) prefetches->planes_at_once = divide_up(prefetches->planes_at_once, max_int(rows, 1));
}
