#include "beam.h"

#include <string.h>

typedef struct {
  double probability;
  int parent, word;
} Candidate;

void start_beam(Beam *beam, int width) {
  *beam = (Beam){width, .open = {{1}}};
  // Empty slots may be given any word. Every vocabulary has three, and a check then sees rows that differ.
  for (int slot = 0; slot < width; slot++) beam->words[slot] = slot % 3;
}

static void keep_likeliest(const Beam *beam, int parent, const float *probabilities, int vocabulary, Candidate *best) {
  const double so_far = beam->open[parent].probability;
  float least = (float)(best[beam->width - 1].probability / so_far);
  for (int word = 0; word < vocabulary; word++) {
    if (!(probabilities[word] >= least) || word == UNKNOWN_WORD) continue;
    const Candidate candidate = {so_far * probabilities[word], parent, word};
    int rank = beam->width - 1;
    if (candidate.probability <= best[rank].probability) continue;
    for (; rank > 0 && best[rank - 1].probability < candidate.probability; rank--) best[rank] = best[rank - 1];
    best[rank] = candidate;
    least = (float)(best[beam->width - 1].probability / so_far);
  }
}

void extend_beam(Beam *beam, const float *probabilities, int vocabulary) {
  Candidate best[MAX_BEAM] = {0};
  for (int slot = 0; slot < beam->width; slot++)
    if (beam->open[slot].probability > 0)
      keep_likeliest(beam, slot, probabilities + slot * vocabulary, vocabulary, best);
  Caption before[MAX_BEAM];
  memcpy(before, beam->open, beam->width * sizeof *before);
  for (int slot = 0; slot < beam->width; slot++) {
    Caption *caption = &beam->open[slot];
    *caption = before[beam->parents[slot] = best[slot].parent];
    caption->probability = best[slot].probability;
    beam->words[slot] = best[slot].word;
    if (best[slot].word != END_WORD) {
      caption->words[caption->length++] = best[slot].word;
      continue;
    }
    if (caption->probability > beam->finished.probability) beam->finished = *caption;
    caption->probability = 0;
  }
}

const Caption *best_caption(const Beam *beam) { return beam->finished.probability > 0 ? &beam->finished : beam->open; }
