#include "layout.h"

#define LANES 4
#include "vector.h"

enum { OVERHANG = -1 };

INLINE void transpose(Vector rows[4]) {
  const Vector a = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Vector b = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Vector c = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Vector d = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  rows[0] = __builtin_shufflevector(a, c, 0, 1, 4, 5);
  rows[1] = __builtin_shufflevector(a, c, 2, 3, 6, 7);
  rows[2] = __builtin_shufflevector(b, d, 0, 1, 4, 5);
  rows[3] = __builtin_shufflevector(b, d, 2, 3, 6, 7);
}

// Where each lane's pixel starts in the channel-last tensor.
static void locate_lanes(Layout layout, Extent extent, int row, int column, ptrdiff_t *starts) {
  for (int lane = 0; lane < layout.lanes; lane++) {
    const int y = lane / layout.grid_width * layout.patch_height + row;
    const int x = lane % layout.grid_width * layout.patch_width + column;
    const bool inside = lane < layout.grid_height * layout.grid_width && y < extent.height && x < extent.width;
    starts[lane] = inside ? ((ptrdiff_t)y * extent.width + x) * extent.channels : OVERHANG;
  }
}

void to_patches_row(Layout layout, Extent extent, const float *channel_last, float *patches, int row) {
  const int lanes = layout.lanes, channels = extent.channels;
  for (int column = 0; column < layout.patch_width; column++) {
    ptrdiff_t starts[MAX_LANES];
    locate_lanes(layout, extent, row, column, starts);
    for (int lane = 0; lane < lanes; lane += 4) {
      float *to = patches + ((size_t)row * layout.patch_width + column) * channels * lanes + lane;
      const float *from[4];
      UNROLLED for (int i = 0; i < 4; i++) from[i] =
          channel_last + (starts[lane + i] == OVERHANG ? 0 : starts[lane + i]);
      int channel = 0;
      for (; channel + 4 <= channels; channel += 4) {
        Vector square[4];
        UNROLLED for (int i = 0; i < 4; i++) square[i] = load(from[i] + channel);
        transpose(square);
        UNROLLED for (int i = 0; i < 4; i++) store(to + (channel + i) * lanes, square[i]);
      }
      for (; channel < channels; channel++)
        for (int i = 0; i < 4; i++) to[channel * lanes + i] = from[i][channel];
    }
  }
}

void from_patches_row(Layout layout, Extent extent, const float *patches, float *channel_last, int row) {
  const int lanes = layout.lanes, channels = extent.channels;
  for (int column = 0; column < layout.patch_width; column++) {
    ptrdiff_t starts[MAX_LANES];
    locate_lanes(layout, extent, row, column, starts);
    for (int lane = 0; lane < lanes; lane += 4) {
      const float *from = patches + ((size_t)row * layout.patch_width + column) * channels * lanes + lane;
      float *to[4];
      UNROLLED for (int i = 0; i < 4; i++) to[i] =
          starts[lane + i] == OVERHANG ? NULL : channel_last + starts[lane + i];
      int channel = 0;
      for (; channel + 4 <= channels; channel += 4) {
        Vector square[4];
        UNROLLED for (int i = 0; i < 4; i++) square[i] = load(from + (channel + i) * lanes);
        transpose(square);
        UNROLLED for (int i = 0; i < 4; i++) if (to[i]) store(to[i] + channel, square[i]);
      }
      for (; channel < channels; channel++)
        for (int i = 0; i < 4; i++)
          if (to[i]) to[i][channel] = from[channel * lanes + i];
    }
  }
}
