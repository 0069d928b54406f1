// Between LiteRT's channel-last tensors and patches, by transposing squares of pixels and units.
#pragma once

#include "cpu/layout.h"
#include "vector.h"

// What a vector's worth of units looks like in a channel-last tensor.
#if IS_INT8
typedef Vector Outer;
#else
typedef Floats Outer;
#endif

enum { CHANNEL_BYTES = IS_INT8 ? 1 : sizeof(float), OVERHANG = -1 };

#define ZIP_2(i) (i), (i) + LANES, (i) + 1, (i) + 1 + LANES
#if LANES == 4
#define ZIP(i) ZIP_2(i)
#elif LANES == 8
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2)
#else
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2), ZIP_2((i) + 4), ZIP_2((i) + 6)
#endif

// Each round of interleaving moves one bit of an element's row number into its column number.
INLINE void transpose(Vector square[LANES]) {
  UNROLLED for (int round = 1; round < LANES; round *= 2) {
    Vector zipped[LANES];
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
      zipped[2 * i] = __builtin_shufflevector(square[i], square[i + LANES / 2], ZIP(0));
      zipped[2 * i + 1] = __builtin_shufflevector(square[i], square[i + LANES / 2], ZIP(LANES / 2));
    }
    UNROLLED for (int i = 0; i < LANES; i++) square[i] = zipped[i];
  }
}

INLINE Vector flip_offset(Vector value) {
#if STORED_OFFSET
  value ^= (Element)0x80808080u;
#endif
  return value;
}

// Where each lane's pixel starts in the channel-last tensor, in bytes.
INLINE void locate_lanes(Layout layout, Extent extent, int row, int column, ptrdiff_t starts[LANES]) {
  for (int lane = 0, y = row, x = column, across = 0; lane < LANES; lane++) {
    const bool is_inside = y < extent.height && x < extent.width;
    starts[lane] = is_inside ? ((ptrdiff_t)y * extent.width + x) * extent.channels * CHANNEL_BYTES : OVERHANG;
    x += layout.patch_width;
    if (++across == layout.grid_width) across = 0, x = column, y += layout.patch_height;
  }
}

static void to_patches(Layout layout, Extent extent, const void *channel_last, void *patches, int row) {
  const int units = unit_count(extent.channels, IS_INT8), pitch = position_pitch(extent.channels, IS_INT8);
  const size_t tensor_bytes = extent_size(extent) * CHANNEL_BYTES;
  for (int column = 0; column < layout.patch_width; column++) {
    ptrdiff_t starts[LANES];
    locate_lanes(layout, extent, row, column, starts);
    Vector *to = (Vector *)patches + ((size_t)row * layout.patch_width + column) * pitch;
    for (int first = 0; first < units; first += LANES) {
      Vector square[LANES];
      UNROLLED for (int lane = 0; lane < LANES; lane++) {
        // Past a pixel's last channel this reads the next pixel's, which nothing uses.
        const size_t start = (size_t)(starts[lane] == OVERHANG ? 0 : starts[lane]) + first / LANES * sizeof(Outer);
        Outer outer;
        if (__builtin_expect(start + sizeof outer <= tensor_bytes, true)) {
          memcpy(&outer, (const char *)channel_last + start, sizeof outer);
        } else {
          Outer last = {0};
          memcpy(&last, (const char *)channel_last + start, tensor_bytes - start);
          outer = last;
        }
        square[lane] = flip_offset(__builtin_convertvector(outer, Vector));
      }
      transpose(square);
      UNROLLED for (int i = 0; i < LANES; i++) if (first + i < units) to[first + i] = square[i];
    }
  }
}

static void from_patches(Layout layout, Extent extent, const void *patches, void *channel_last, int row) {
  const int units = unit_count(extent.channels, IS_INT8), pitch = position_pitch(extent.channels, IS_INT8);
  for (int column = 0; column < layout.patch_width; column++) {
    ptrdiff_t starts[LANES];
    locate_lanes(layout, extent, row, column, starts);
    const Vector *from = (const Vector *)patches + ((size_t)row * layout.patch_width + column) * pitch;
    for (int first = 0; first < units; first += LANES) {
      Vector square[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) square[i] = flip_offset(from[min_int(first + i, units - 1)]);
      transpose(square);
      const size_t done = first / LANES * sizeof(Outer), left = (size_t)extent.channels * CHANNEL_BYTES - done;
      UNROLLED for (int lane = 0; lane < LANES; lane++) {
        if (starts[lane] == OVERHANG) continue;
        char *to = (char *)channel_last + starts[lane] + done;
        const Outer outer = __builtin_convertvector(square[lane], Outer);
        if (__builtin_expect(left >= sizeof outer, true)) memcpy(to, &outer, sizeof outer);
        else memcpy(to, (Outer[]){outer}, left);
      }
    }
  }
}
