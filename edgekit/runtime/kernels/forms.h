// The loops that four-tap kernels are sorted into.
//
// A stroke is a group of taps at fixed distances from each other, placed anywhere in the kernel. Its
// taps share their input loads: over a tile four wide, a row of three taps needs six vectors and not
// twelve. A form is four taps in one or more strokes, and has one branch-free loop.
//
// A loop for each of the 126 shapes would share a few more loads, but would cut a filter into many
// short runs, each ending in a branch that is hard to predict. These few forms cover any library.
#pragma once

enum { FORM_TAPS = 4 };

typedef struct {
  int strokes;
  struct {
    int stroke, y, x;
  } taps[FORM_TAPS];
} Form;

// A shape takes the first form that fits it.
static const Form FORMS[] = {
    {2, {{0, 0, 0}, {0, 0, 1}, {0, 0, 2}, {1, 0, 0}}},  // a row of three, and one more
    {2, {{0, 0, 0}, {0, 1, 0}, {0, 2, 0}, {1, 0, 0}}},  // a column of three, and one more
    {2, {{0, 0, 0}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}}},  // two pairs side by side
    {4, {{0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {3, 0, 0}}},  // loose: any four taps of a filter
};

enum { FORM_COUNT = sizeof FORMS / sizeof *FORMS, LOOSE_FORM = FORM_COUNT - 1 };
