// The loops that four-tap 3x3 kernels of floats are sorted into.
//
// A tap group is some taps at fixed distances from each other, placed anywhere in the kernel. Its
// taps share their input loads: over a tile four wide, a row of three taps needs six vectors and not
// twelve. A pattern class is four taps in two tap groups, and has one branch-free loop.
//
// A loop for each of the 126 patterns would share a few more loads, but would cut a filter into many
// short loops, each ending in a branch that is hard to predict. Patterns that fit no class go tap by tap.
#pragma once

#include "geometry.h"

enum { CLASS_TAPS = 4, TAP_GROUPS = 2, PATTERN_SIDE = 3, PATTERN_TAPS = 9, PATTERN_COUNT = 1 << PATTERN_TAPS };

typedef struct {
  int tap_group, y, x;
} ClassTap;

// A pattern takes the first pattern class that fits it.
static const ClassTap PATTERN_CLASSES[][CLASS_TAPS] = {
    {{0, 0, 0}, {0, 0, 1}, {0, 0, 2}, {1, 0, 0}},  // a row of three, and one more
    {{0, 0, 0}, {0, 1, 0}, {0, 2, 0}, {1, 0, 0}},  // a column of three, and one more
    {{0, 0, 0}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}},  // two pairs side by side
};

enum { CLASS_COUNT = sizeof PATTERN_CLASSES / sizeof *PATTERN_CLASSES, NO_CLASS = CLASS_COUNT };

// A pattern's pattern class, and which of the kernel's taps each of the pattern class's taps is.
typedef struct {
  uint8_t class;
  uint8_t taps[CLASS_TAPS];
} Fit;

// By pattern.
const Fit *pattern_fits(void);

static inline bool is_pattern_sized(Slide slide) { return slide.height == PATTERN_SIDE && slide.width == PATTERN_SIDE; }

// With a stride, neighbouring outputs have no loads to share.
static inline bool suits_classes(Slide slide) {
  return is_pattern_sized(slide) && slide.stride_y == 1 && slide.stride_x == 1 && !is_dilated(slide);
}
