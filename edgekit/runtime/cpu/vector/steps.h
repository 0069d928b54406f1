// A node's element-wise steps, on results that are still in L1.
#pragma once

#include "cpu/packing.h"
#include "vector.h"
#if IS_INT8
#include "int8_steps.h"
#else
#include "functions.h"
#endif

INLINE Vector *plane_of(View view, int unit) { return (Vector *)(view.data + unit * view.plane); }
INLINE View moved(View view, size_t positions) { return (View){view.data + positions * VECTOR_BYTES, view.plane}; }

// The steps that a layer does not do in registers.
typedef struct {
  const Step *steps;
  const View *operands;
  int count, channels;
} Epilogue;

INLINE Epilogue epilogue_of(const PackedLayer *packed, const Operands *operands) {
  const int done = packed->layer.step_count;
  return (Epilogue){packed->steps + done, operands->steps + done, packed->step_count - done,
                    packed->layer.output.channels};
}

// An operand for each channel is a channel-last array. One that all channels share has no distance between its planes.
INLINE void apply_step(const Epilogue *epilogue, int number, int unit, size_t position, Vector *to, const Vector *from,
                       size_t count) {
  const Step *step = &epilogue->steps[number];
  const View operand = epilogue->operands[number];
  const Vector *operands = reads_pixels(step) ? plane_of(operand, unit) + position : NULL;
#if IS_INT8
  Vector quad;
  if (step->broadcast == PER_CHANNEL) {
    uint8_t bytes[QUAD];
    UNROLLED for (int i = 0; i < QUAD; i++) {
      bytes[i] =
          (uint8_t)(operand.data[min_int(unit * QUAD + i, epilogue->channels - 1) * operand.plane] + STORED_OFFSET);
    }
    Element lane;
    memcpy(&lane, bytes, sizeof lane);
    quad = splat(lane), operands = &quad;
  }
  const Pairing pairing = !reads_pixels(step) ? ONE_QUAD : operand.plane ? EACH_BYTE : ONE_CHANNEL;
  if (operands) combine(step, pairing, (char *)to, (const char *)from, (const char *)operands, count);
  else apply_int8(step, to, from, NULL, count);
#else
  const float a = step->broadcast == PER_CHANNEL ? *(const float *)(void *)plane_of(operand, unit) : step->a;
  functions[step->function](to, from, operands, count, a, step->b);
#endif
}

// To consecutive positions of one unit.
INLINE void apply_steps(const Epilogue *epilogue, int unit, size_t position, Vector *to, const Vector *from,
                        size_t count) {
  ROLLED for (int number = 0; number < epilogue->count; number++, from = to) {
    apply_step(epilogue, number, unit, position, to, from, count);
  }
}

// A tile's sums, with no gaps between their units and rows.
typedef struct {
  int first_unit, units, height, width;
  size_t position;
  ptrdiff_t row_step;
} Block;

static void apply_steps_to_block(const Epilogue *epilogue, const Block *block, Vector *values) {
  const int rows = block->units * block->height;
  for (int number = 0; number < epilogue->count; number++) {
    const Step *step = &epilogue->steps[number];
    const int rows_at_once = !has_operand(step) ? rows : reads_pixels(step) ? 1 : block->height;
    for (int row = 0, y = 0, unit = block->first_unit; row < rows; row += rows_at_once) {
      Vector *part = values + row * block->width;
      apply_step(epilogue, number, unit, block->position + y * block->row_step, part, part,
                 (size_t)rows_at_once * block->width);
      if ((y += rows_at_once) == block->height) y = 0, unit++;
    }
  }
}

// Several steps go over this many vectors before they move on, so that only the first reads beyond L1.
enum { VECTORS_AT_ONCE = (8 << 10) / VECTOR_BYTES };

static void apply_steps_to_region(const PackedLayer *packed, const Operands *operands, View from, Region region) {
  const Epilogue epilogue = epilogue_of(packed, operands);
  const size_t width = (size_t)packed->tiling.output.patch_width, end = region.end_row * width;
  const size_t start = region.first_row * width;
  const int first_unit = region.first_channel / UNIT_CHANNELS, end_unit = unit_count(region.end_channel, IS_INT8);
  const ptrdiff_t bytes = (ptrdiff_t)(end - start) * VECTOR_BYTES;
  // Small planes that lie end to end take one call, if the step treats them alike.
  if (epilogue.count == 1 && !has_operand(epilogue.steps) && from.plane == bytes && operands->output.plane == bytes) {
    apply_step(&epilogue, 0, 0, 0, plane_of(operands->output, first_unit) + start, plane_of(from, first_unit) + start,
               (end_unit - first_unit) * (end - start));
    return;
  }
  for (int unit = first_unit; epilogue.count && unit < end_unit; unit++)
    for (size_t at = start; at < end; at += VECTORS_AT_ONCE)
      apply_steps(&epilogue, unit, at, plane_of(operands->output, unit) + at, plane_of(from, unit) + at,
                  end - at < VECTORS_AT_ONCE ? end - at : VECTORS_AT_ONCE);
}

static void run_steps(const PackedLayer *packed, const Operands *operands, Region region) {
  apply_steps_to_region(packed, operands, operands->input, region);
}
