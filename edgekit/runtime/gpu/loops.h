// The loops of a sparse convolution's kernel. Each takes four weights at a step, with no branch inside.
//
//   shape loop   one for each of the layer's common four-tap 3x3 shapes; a step is one kernel
//   column loop  one for each column of the window; a step is four other weights, of any channels and rows
#pragma once

#include "../kernels/forms.h"
#include "../kernels/weights.h"

enum { LANES = 4, MOST_SHAPE_LOOPS = 16, LOOP_COUNT = MAX_SIDE + MOST_SHAPE_LOOPS };

// Each loop's taps, one bit each, or zero if it is unused. Column loops come first, and have the top row's tap.
typedef struct {
  int taps[LOOP_COUNT];
} Loops;

typedef struct {
  int steps[LOOP_COUNT];
} Lengths;

typedef struct {
  Loops loops;
  int8_t loop_of_shape[SHAPE_COUNT];  // zero for one that goes by columns
  Lengths *lengths;                   // by filter
} Survey;

// False if memory runs out. Free its lengths either way.
bool survey_loops(const Weights *weights, Slide slide, Survey *survey);

static inline bool is_column_loop(int loop) { return loop < MAX_SIDE; }

static inline int shape_loop(const Survey *survey, Slide slide, uint64_t shape) {
  return is_pattern_sized(slide) ? survey->loop_of_shape[shape] : 0;
}
