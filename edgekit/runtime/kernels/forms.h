// The loops that four-tap 3x3 kernels of floats are sorted into.
//
// A stroke is a group of taps at fixed distances from each other, placed anywhere in the kernel. Its
// taps share their input loads: over a tile four wide, a row of three taps needs six vectors and not
// twelve. A form is four taps in two strokes, and has one branch-free loop.
//
// A loop for each of the 126 shapes would share a few more loads, but would cut a filter into many
// short runs, each ending in a branch that is hard to predict. Shapes that fit no form go tap by tap.
#pragma once

#include "layer.h"

enum { FORM_TAPS = 4, FORM_STROKES = 2, PATTERN_SIDE = 3, PATTERN_TAPS = 9, SHAPE_COUNT = 1 << PATTERN_TAPS };

typedef struct {
  int stroke, y, x;
} FormTap;

// A shape takes the first form that fits it.
static const FormTap FORMS[][FORM_TAPS] = {
    {{0, 0, 0}, {0, 0, 1}, {0, 0, 2}, {1, 0, 0}},  // a row of three, and one more
    {{0, 0, 0}, {0, 1, 0}, {0, 2, 0}, {1, 0, 0}},  // a column of three, and one more
    {{0, 0, 0}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}},  // two pairs side by side
};

enum { FORM_COUNT = sizeof FORMS / sizeof *FORMS, NO_FORM = FORM_COUNT };

// A shape's form, and which of the kernel's taps each of the form's taps is.
typedef struct {
  uint8_t form;
  uint8_t taps[FORM_TAPS];
} Fit;

// By shape.
const Fit *shape_fits(void);

static inline bool is_pattern_sized(Slide slide) { return slide.height == PATTERN_SIDE && slide.width == PATTERN_SIDE; }

// With a stride, neighbouring outputs have no loads to share.
static inline bool suits_forms(Slide slide) {
  return is_pattern_sized(slide) && slide.stride_y == 1 && slide.stride_x == 1;
}
