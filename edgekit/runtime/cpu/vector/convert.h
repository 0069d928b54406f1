// Between channel-last tensors and patches, by transposing squares of pixels and units.
#pragma once

#include "cpu/layout.h"
#include "steps.h"

// What a vector's worth of units looks like in a channel-last tensor.
#if IS_INT8
typedef Vector Outer;
#else
typedef Floats Outer;
#endif

enum { CHANNEL_BYTES = IS_INT8 ? 1 : sizeof(float), UNIT_BYTES = 4, COLOURS = 3 };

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

// One row of each patch, whose pixels lie end to end in a channel-last tensor. So squares run on from one pixel
// into the next, and are full however few channels there are.
typedef struct {
  size_t starts[LANES], lengths[LANES];  // in bytes; the length is of the part that is inside the image

} Segment;

INLINE Segment locate_segment(Layout layout, Extent extent, int row) {
  const size_t pixel_bytes = (size_t)extent.channels * CHANNEL_BYTES;
  Segment segment = {0};
  for (int lane = 0, y = row, x = 0, across = 0; lane < LANES; lane++) {
    if (y < extent.height && x < extent.width) {
      segment.starts[lane] = ((size_t)y * extent.width + x) * pixel_bytes;
      segment.lengths[lane] = min_int(layout.patch_width, extent.width - x) * pixel_bytes;
    }
    x += layout.patch_width;
    if (++across == layout.grid_width) across = x = 0, y += layout.patch_height;
  }
  return segment;
}

// Goes through the vectors in patches in their channel-last order.
typedef struct {
  char *pixel, *at;
  ptrdiff_t plane;
  int units, left;
} Walk;

INLINE Vector *next_vector(Walk *walk) {
  Vector *vector = (Vector *)walk->at;
  if (--walk->left) walk->at += walk->plane;
  else walk->left = walk->units, walk->at = walk->pixel += VECTOR_BYTES;
  return vector;
}

// Each of these two does a square of the segment, from the unit `first` on, of which `count` are wanted.

INLINE void square_to_patches(const Segment *segment, char *channel_last, size_t tensor_bytes, int first, int count,
                              Walk *walk) {
  Vector square[LANES];
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    // Past the segment's end this reads other pixels, which nothing uses.
    const size_t start = segment->starts[lane] + (size_t)first * UNIT_BYTES;
    Outer outer;
    if (__builtin_expect(start + sizeof outer <= tensor_bytes, true)) {
      memcpy(&outer, channel_last + start, sizeof outer);
    } else {
      Outer last = {0};
      if (start < tensor_bytes) memcpy(&last, channel_last + start, tensor_bytes - start);
      outer = last;
    }
    square[lane] = flip_offset(__builtin_convertvector(outer, Vector));
  }
  transpose(square);
  UNROLLED for (int i = 0; i < LANES; i++) if (i < count) * next_vector(walk) = square[i];
}

INLINE void square_from_patches(const Segment *segment, char *channel_last, int first, int count, Walk *walk) {
  Vector square[LANES];
  UNROLLED for (int i = 0; i < LANES; i++) square[i] = i < count ? flip_offset(*next_vector(walk)) : (Vector){0};
  transpose(square);
  const size_t done = (size_t)first * UNIT_BYTES;
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    const size_t start = segment->starts[lane] + done, length = segment->lengths[lane];
    const Outer outer = __builtin_convertvector(square[lane], Outer);
    if (__builtin_expect(done + sizeof outer <= length, true)) memcpy(channel_last + start, &outer, sizeof outer);
    else if (done < length) memcpy(channel_last + start, (Outer[]){outer}, length - done);
  }
}

// So many planes at a time stay in L1 from one pixel to the next.
enum { PLANES_AT_ONCE = 32 };

// Where an int8 pixel ends inside a quad, no square is full, and it goes lane by lane. `is_inward` is a constant.
INLINE void convert_odd_pixels(bool is_inward, const Segment *segment, Extent extent, char *channel_last, View row) {
  const char *tensor_end = channel_last + extent_size(extent);
  const uint32_t flip = STORED_OFFSET * 0x01010101u;
  for (int first = 0; first < extent.channels; first += QUAD)
    for (int lane = 0; lane < LANES; lane++) {
      uint32_t *quad = (uint32_t *)plane_of(row, first / QUAD) + lane;
      char *start = channel_last + segment->starts[lane] + first;
      const int count = min_int(QUAD, extent.channels - first);
      ROLLED for (size_t at = 0, end = segment->lengths[lane]; at < end; at += extent.channels, quad += LANES) {
        uint32_t bytes = is_inward ? 0 : *quad ^ flip;
        if (is_inward ? tensor_end - (start + at) >= QUAD : count == QUAD) {
          if (is_inward) memcpy(&bytes, start + at, QUAD);
          else memcpy(start + at, &bytes, QUAD);
        } else {
          ROLLED for (int i = 0; i < count; i++) {
            if (is_inward) bytes |= (uint32_t)(uint8_t)start[at + i] << 8 * i;
            else start[at + i] = (char)(bytes >> 8 * i);
          }
        }
        if (is_inward) *quad = bytes ^ flip;
      }
    }
}

#if IS_INT8
// A photo's three channels. Each block takes four pixels, and spreads them to a lane each.
static void colours_to_patches(const Segment *segment, const char *channel_last, size_t tensor_bytes, int width,
                               Vector *row) {
  const Vector places = load_block((const uint8_t[]){0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11});
  for (int first = 0; first < width; first += LANES) {
    Vector square[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
      const size_t start = segment->starts[lane] + (size_t)first * COLOURS;
      Vector bytes, blocks;
      if (__builtin_expect(start + sizeof bytes <= tensor_bytes, true)) {
        bytes = load(channel_last + start);
      } else {
        Vector last = {0};
        if (start < tensor_bytes) memcpy(&last, channel_last + start, tensor_bytes - start);
        bytes = last;
      }
      UNROLLED for (int i = 0; i < LANES; i++) blocks[i] = bytes[i / QUAD * COLOURS + i % QUAD];
      square[lane] = flip_offset(pick_bytes(blocks, places));
    }
    transpose(square);
    UNROLLED for (int i = 0; i < LANES; i++) if (first + i < width) row[first + i] = square[i];
  }
}
#endif

// `is_inward` is a constant.
INLINE void convert_row(bool is_inward, Layout layout, Extent extent, char *channel_last, View patches, int row) {
  const size_t tensor_bytes = extent_size(extent) * CHANNEL_BYTES;
  const int units = unit_count(extent.channels, IS_INT8), width = layout.patch_width;
  const Segment segment = locate_segment(layout, extent, row);
  patches = moved(patches, (size_t)row * width);
#if IS_INT8
  if (is_inward && extent.channels == COLOURS) {
    colours_to_patches(&segment, channel_last, tensor_bytes, width, plane_of(patches, 0));
    return;
  }
#endif
  if (extent.channels % UNIT_CHANNELS) {
    convert_odd_pixels(is_inward, &segment, extent, channel_last, patches);
    return;
  }
  // Where no square runs on into the next pixel, a piece is some planes of one pixel. Otherwise it is the segment.
  const bool has_pieces = units > PLANES_AT_ONCE && units % LANES == 0;
  for (int unit = 0; unit < (has_pieces ? units : 1); unit += PLANES_AT_ONCE)
    for (int x = 0; x < (has_pieces ? width : 1); x++) {
      char *start = (char *)(plane_of(patches, unit) + x);
      Walk walk = {start, start, patches.plane, units, units};
      const int end = has_pieces ? x * units + min_int(unit + PLANES_AT_ONCE, units) : width * units;
      for (int first = x * units + unit; first < end; first += LANES) {
        if (is_inward) square_to_patches(&segment, channel_last, tensor_bytes, first, end - first, &walk);
        else square_from_patches(&segment, channel_last, first, end - first, &walk);
      }
    }
}

static void to_patches(Layout layout, Extent extent, char *channel_last, View patches, int row) {
  convert_row(true, layout, extent, channel_last, patches, row);
}

static void from_patches(Layout layout, Extent extent, char *channel_last, View patches, int row) {
  convert_row(false, layout, extent, channel_last, patches, row);
}
