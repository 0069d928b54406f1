// A node's element-wise steps, on results that are still in L1.
#pragma once

#include "cpu/packing.h"
#include "vector.h"

INLINE Vector *plane_of(View view, int unit) { return (Vector *)(view.data + unit * view.plane); }
INLINE View moved(View view, size_t positions) { return (View){view.data + positions * VECTOR_BYTES, view.plane}; }

#if !IS_INT8
#include "maths.h"

INLINE void map_vectors(Vector function(Vector, Vector, Vector), char *to, const char *from, const char *operands,
                        size_t count, Vector a, Vector b) {
  ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
    store(to + at, function(load(from + at), operands ? load(operands + at) : a, b));
  }
}

#define FUNCTION(name, role, code, cost, reference, vectors)                                                      \
  INLINE Vector vector_##name(Vector x, [[maybe_unused]] Vector a, [[maybe_unused]] Vector b) { return vectors; } \
  static void apply_##name(void *to, const void *from, const void *operands, size_t count, float a, float b) {    \
    if (operands) map_vectors(vector_##name, to, from, operands, count, all(a), all(b));                          \
    else map_vectors(vector_##name, to, from, NULL, count, all(a), all(b));                                       \
  }
#include "ops/functions/all.h"
#undef FUNCTION

#define FUNCTION(name, ...) apply_##name,
static Apply *const functions[] = {
#include "ops/functions/all.h"
};
#undef FUNCTION

// The steps that a layer does not do in registers.
typedef struct {
  const Step *steps;
  const View *operands;
  int count;
} Epilogue;

INLINE Epilogue epilogue_of(const PackedLayer *packed, const Operands *operands) {
  const int done = packed->layer.step_count;
  return (Epilogue){packed->steps + done, operands->steps + done, packed->step_count - done};
}

// An operand for each channel is an array of float32. One that all channels share has no distance between its planes.
INLINE void apply_step(const Epilogue *epilogue, int number, int channel, size_t position, Vector *to,
                       const Vector *from, size_t count) {
  const Step *step = &epilogue->steps[number];
  const Vector *operands = NULL;
  float a = step->a;
  if (reads_pixels(step)) operands = plane_of(epilogue->operands[number], channel) + position;
  else if (has_operand(step)) a = *(const float *)(void *)plane_of(epilogue->operands[number], channel);
  functions[step->function](to, from, operands, count, a, step->b);
}

// To consecutive positions of one channel.
INLINE void apply_steps(const Epilogue *epilogue, int channel, size_t position, Vector *to, const Vector *from,
                        size_t count) {
  ROLLED for (int number = 0; number < epilogue->count; number++, from = to) {
    apply_step(epilogue, number, channel, position, to, from, count);
  }
}

// A tile's sums, with no gaps between their channels and rows.
typedef struct {
  int first_channel, channels, height, width;
  size_t position;
  ptrdiff_t row_step;
} Block;

static void apply_steps_to_block(const Epilogue *epilogue, const Block *block, Vector *values) {
  const int rows = block->channels * block->height;
  for (int number = 0; number < epilogue->count; number++) {
    const Step *step = &epilogue->steps[number];
    const int rows_at_once = !has_operand(step) ? rows : reads_pixels(step) ? 1 : block->height;
    for (int row = 0, y = 0, channel = block->first_channel; row < rows; row += rows_at_once) {
      Vector *part = values + row * block->width;
      apply_step(epilogue, number, channel, block->position + y * block->row_step, part, part,
                 (size_t)rows_at_once * block->width);
      if ((y += rows_at_once) == block->height) y = 0, channel++;
    }
  }
}

// Several steps go over this many vectors before they move on, so that only the first reads beyond L1.
enum { VECTORS_AT_ONCE = (8 << 10) / VECTOR_BYTES };

static void apply_steps_to_region(const PackedLayer *packed, const Operands *operands, View from, Region region) {
  const Epilogue epilogue = epilogue_of(packed, operands);
  const size_t width = (size_t)packed->tiling.output.patch_width, end = region.end_row * width;
  const size_t start = region.first_row * width, channels = (size_t)(region.end_channel - region.first_channel);
  const ptrdiff_t bytes = (ptrdiff_t)(end - start) * VECTOR_BYTES;
  // Small planes that lie end to end take one call, if the step treats them alike.
  if (epilogue.count == 1 && !has_operand(epilogue.steps) && from.plane == bytes && operands->output.plane == bytes) {
    apply_step(&epilogue, 0, 0, 0, plane_of(operands->output, region.first_channel) + start,
               plane_of(from, region.first_channel) + start, channels * (end - start));
    return;
  }
  for (int channel = region.first_channel; epilogue.count && channel < region.end_channel; channel++)
    for (size_t at = start; at < end; at += VECTORS_AT_ONCE)
      apply_steps(&epilogue, channel, at, plane_of(operands->output, channel) + at, plane_of(from, channel) + at,
                  end - at < VECTORS_AT_ONCE ? end - at : VECTORS_AT_ONCE);
}

static void run_steps(const PackedLayer *packed, const Operands *operands, Region region) {
  apply_steps_to_region(packed, operands, operands->input, region);
}
#endif
