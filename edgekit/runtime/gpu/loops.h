// The loops of a sparse convolution's kernel. Each takes four weights at a step, with no branch inside.
//
//   pattern loop   one for each of the layer's common four-tap 3x3 patterns; a step is one kernel
//   column loop  one for each column of the window; a step is four other weights, of any channels and rows
#pragma once

#include "graph/patterns.h"
#include "graph/weights.h"

enum { LANES = 4, MOST_PATTERN_LOOPS = 16, LOOP_COUNT = MAX_SIDE + MOST_PATTERN_LOOPS };

// Each loop's taps, one bit each, or zero if it is unused. Column loops come first, and have the top row's tap.
typedef struct {
  int taps[LOOP_COUNT];
} Loops;

typedef struct {
  int steps[LOOP_COUNT];
} Lengths;

typedef struct {
  Loops loops;
  int8_t loop_of_pattern[PATTERN_COUNT];  // zero for one that goes by columns
  Lengths *lengths;                       // by filter
} LoopStatistics;

// False if memory runs out. Free its lengths either way.
bool count_loops(const Weights *weights, Slide slide, LoopStatistics *statistics);

static inline bool is_column_loop(int loop) { return loop < MAX_SIDE; }

static inline int pattern_loop(const LoopStatistics *statistics, Slide slide, uint64_t pattern) {
  return is_pattern_sized(slide) ? statistics->loop_of_pattern[pattern] : 0;
}
