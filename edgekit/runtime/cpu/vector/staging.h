// The end of an int8 convolution's tile. Filters run one by one, in the order of their lengths, but a result is quads.
// So each filter's sums become bytes while they are in registers, and wait in the staging area for the other three's.
//
// For each quad, that area has the tile's cells rounded up to a multiple of four. There a filter has one vector for
// each four cells, which interleaving turns into a vector for each cell. A tile of four filters writes the latter at
// once.
#pragma once

#include "requantise.h"
#include "steps.h"

typedef struct {
  const PackedLayer *packed;
  const Element *factors;
  Vector *area;
  Requantiser requantiser;
  bool is_quick;  // unless the layer pools or is exact
} Staging;

// `filters` and `cells` are constants.
INLINE void stage_quickly(int filters, int cells, const Staging *staging, int filter, const Vector *sums) {
  Vector *to = staging->area + (size_t)(filter >> 2) * round_up(cells, QUAD) + (filter & 3);
  Vector factors[QUAD], bytes[MAX_DIRECT_WIDTH];
  UNROLLED for (int i = 0; i < QUAD; i++) factors[i] = splat(staging->factors[filter + i % filters]);
  const int count = filters == 1 ? divide_up(cells, QUAD) : cells;
  UNROLLED for (int i = 0; i < count; i++) {
    Vector four[QUAD];
    UNROLLED for (int j = 0; j < QUAD; j++) four[j] =
        sums[filters == 1 ? min_int(QUAD * i + j, cells - 1) : j * cells + i];
    bytes[i] = requantise(&staging->requantiser, four, factors);
  }
  if (staging->requantiser.clamps) {
    UNROLLED for (int i = 0; i < count; i++) bytes[i] = clamp_bytes(&staging->requantiser, bytes[i]);
  }
  UNROLLED for (int i = 0; i < count; i++) {
    if (filters == 1) to[QUAD * i] = bytes[i];
    else to[i] = transpose_block(bytes[i]);
  }
}

// The largest sum gives the largest byte, so pooling comes first.
static int pool_sums(int rows, int width, Vector *sums) {
  Vector *to = sums;
  for (const Vector *row = sums; row < sums + rows * width; row += 2 * width)
    ROLLED for (int x = 0; x < width; x += 2) {
      *to++ = __builtin_elementwise_max(__builtin_elementwise_max(row[x], row[x + 1]),
                                        __builtin_elementwise_max(row[width + x], row[width + x + 1]));
    }
  return (int)(to - sums);
}

// Being a call keeps this out of each tile's code.
__attribute__((noinline)) static void stage_slowly(int filters, int height, int width, const Staging *staging,
                                                   int filter, Vector *sums) {
  const Requantiser *requantiser = &staging->requantiser;
  const int cells = staging->packed->layer.pools ? pool_sums(filters * height, width, sums) / filters : height * width;
  Vector *to = staging->area + (size_t)(filter >> 2) * round_up(cells, QUAD) + (filter & 3);
  if (filters == 1) {
    const bool is_exact = staging->packed->is_exact;
    const ExactFactors exact = exact_factors(staging->packed->rescales + filter, 1);
    const Vector quick = splat(staging->factors[filter]);
    ROLLED for (int i = 0; i < cells; i += QUAD) {
      Vector four[QUAD];
      UNROLLED for (int j = 0; j < QUAD; j++) four[j] = sums[min_int(i + j, cells - 1)];
      to[i] =
          clamp_bytes(requantiser, is_exact ? requantise_exactly(requantiser, four, &exact, 0)
                                            : requantise(requantiser, four, (Vector[]){quick, quick, quick, quick}));
    }
    return;
  }
  ExactFactors factors[QUAD];
  UNROLLED for (int j = 0; j < QUAD; j++) factors[j] = exact_factors(staging->packed->rescales + filter + j, 1);
  ROLLED for (int i = 0; i < cells; i++) {
    const Vector four[] = {sums[i], sums[cells + i], sums[2 * cells + i], sums[3 * cells + i]};
    to[i] = transpose_block(clamp_bytes(requantiser, requantise_exactly(requantiser, four, factors, 1)));
  }
}

// Four cells at a time. The last four may be fewer, and then must not overwrite another tile's.
INLINE void interleave_row(const Vector *from, Vector *to, int cells) {
  int i = 0;
  ROLLED for (; i + QUAD <= cells; i += QUAD) interleave(from + i, to + i);
  if (i == cells) return;
  Vector last[QUAD];
  interleave(from + i, last);
  UNROLLED for (int j = 0; j < QUAD - 1; j++) if (i + j < cells) to[i + j] = last[j];
}

// Takes the quads from `first` up to `end` through the node's further steps to the result.
static void end_tile(const Staging *staging, const Operands *operands, const Tile *tile, int first, int end,
                     size_t position, View result) {
  const PackedLayer *packed = staging->packed;
  const Epilogue epilogue = epilogue_of(packed, operands);
  const int height = tile->height >> packed->layer.pools, width = tile->width >> packed->layer.pools;
  const int room = round_up(height * width, QUAD);
  Vector *values = staging->area + (size_t)first * room;
  if (tile->filters == 1 && height == 1 && !epilogue.count) {
    for (int unit = first; unit < end; unit++, values += room) interleave_row(values, plane_of(result, unit), width);
    return;
  }
  const ptrdiff_t row_step = packed->tiling.result.patch_width;
  for (int unit = first; unit < end; unit++, values += room) {
    ROLLED for (int i = 0; tile->filters == 1 && i < room; i += QUAD) interleave(values + i, values + i);
    Vector *row = plane_of(result, unit);
    if (height == 1 && epilogue.count == 1) {
      apply_step(&epilogue, 0, unit, position, row, values, (size_t)width);
      continue;
    }
    if (epilogue.count) apply_steps_to_block(&epilogue, &(Block){unit, 1, height, width, position, row_step}, values);
    for (int y = 0; y < height; y++, row += row_step) {
      ROLLED for (int x = 0; x < width; x++) {
        Vector value = values[y * width + x];
        // Or else this becomes a call to memcpy.
        KEEP_APART(value);
        row[x] = value;
      }
    }
  }
}
