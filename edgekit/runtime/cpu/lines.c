#include "lines.h"

#include <string.h>

typedef struct {
  int count, padding, ring;
  int input_patch, input_side, output_patch, output_side;
  int patches, lanes_apart;
  ptrdiff_t step;
} Axis;

static bool locate_axis(Pool *pool, const Variant *variant, int used_lanes, Axis axis, Lines *lines) {
  *lines = (Lines){pool_allocate(pool, (size_t)axis.count * variant->vector_bytes),
                   POOL_ARRAY(pool, ptrdiff_t, axis.count), POOL_ARRAY(pool, Cover, axis.count)};
  if (!lines->masks || !lines->offsets || !lines->covers) return false;
  const size_t lane_bytes = element_bytes(variant);
  for (int line = 0; line < axis.count; line++) {
    const int position = line - axis.padding, patches_over = floor_divide(position, axis.input_patch);
    int wanted = 0, inside = 0;
    for (int lane = 0; lane < used_lanes; lane++) {
      const int patch = lane / axis.lanes_apart % axis.patches, pixel = patch * axis.input_patch + position;
      if (patch * axis.output_patch >= axis.output_side) continue;
      wanted++;
      if (pixel < 0 || pixel >= axis.input_side) continue;
      inside++;
      memset((char *)lines->masks + ((size_t)line * variant->lanes + lane) * lane_bytes, 0xff, lane_bytes);
    }
    lines->covers[line] = !inside ? NONE_INSIDE : inside < wanted ? SOME_INSIDE : ALL_INSIDE;
    const int place = axis.ring ? line % axis.ring : position - patches_over * axis.input_patch;
    lines->offsets[line] = place * axis.step + (inside ? patches_over * axis.lanes_apart * (ptrdiff_t)lane_bytes : 0);
  }
  return true;
}

bool locate_lines(Pool *pool, const Variant *variant, const Layer *layer, Layout input, Layout output, int ring_rows,
                  Lines *rows, Lines *columns) {
  const Slide slide = layer->slide;
  const Axis down = {
      .count = (output.patch_height - 1) * slide.stride_y + reach_down(slide),
      .padding = slide.pad_top,
      .ring = ring_rows,
      .input_patch = input.patch_height,
      .input_side = layer->input.height,
      .output_patch = output.patch_height,
      .output_side = layer->output.height,
      .patches = input.grid_height,
      .lanes_apart = input.grid_width,
      .step = (ptrdiff_t)input.patch_width * variant->vector_bytes,
  };
  const Axis across = {
      .count = (output.patch_width - 1) * slide.stride_x + reach_across(slide),
      .padding = slide.pad_left,
      .input_patch = input.patch_width,
      .input_side = layer->input.width,
      .output_patch = output.patch_width,
      .output_side = layer->output.width,
      .patches = input.grid_width,
      .lanes_apart = 1,
      .step = variant->vector_bytes,
  };
  const int used_lanes = input.grid_height * input.grid_width;
  return locate_axis(pool, variant, used_lanes, down, rows) && locate_axis(pool, variant, used_lanes, across, columns);
}
