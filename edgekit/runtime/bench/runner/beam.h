// Beam search, as edgekit/tasks/captioning/beam.py defines it.
#pragma once

#include <stdint.h>

enum { MAX_BEAM = 8, MAX_STEPS = 64, END_WORD = 0, UNKNOWN_WORD = 1 };

typedef struct {
  double probability;  // zero if the slot is empty
  int length;
  int32_t words[MAX_STEPS];
} Caption;

typedef struct {
  int width;
  Caption open[MAX_BEAM], finished;
  // For the next step: each slot's last word, and the slot whose state it goes on from.
  int32_t words[MAX_BEAM];
  int parents[MAX_BEAM];
} Beam;

void start_beam(Beam *beam, int width);

// `probabilities` has a row for each slot. Call this at most MAX_STEPS times.
void extend_beam(Beam *beam, const float *probabilities, int vocabulary);

const Caption *best_caption(const Beam *beam);
