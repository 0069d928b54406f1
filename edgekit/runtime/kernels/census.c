#include "census.h"

#include <stdlib.h>
#include <string.h>

#include "variant.h"

enum { SAMPLED_KERNELS = 2048, SAMPLED_FOR_PLANES = 8192, FEWEST_SAMPLED_RUNS = 2 };

// Below this many kernels for each channel, gathering a shape's plane costs more than it saves.
static const double LEAST_KERNELS_PER_PLANE = 0.6;

typedef struct {
  const Weights *weights;
  Spread spreads[DENSE_FILTERS];
  int runs;
} Sample;

static void spread_run(const Sample *sample, int run) {
  const int first = (int)((2ll * run + 1) * divide_up(sample->weights->filters, DENSE_FILTERS) / (2 * sample->runs));
  for (int i = 0; i < DENSE_FILTERS; i++)
    spread_filter(sample->weights, first * DENSE_FILTERS + i, &sample->spreads[i]);
}

static Planes choose_planes(const Sample *sample) {
  const Weights *weights = sample->weights;
  int votes[SHAPE_COUNT] = {0};
  for (int run = 0; run < sample->runs; run++) {
    spread_run(sample, run);
    for (int i = 0; i < DENSE_FILTERS; i++)
      for (int channel = 0; channel < weights->channels; channel++) votes[sample->spreads[i].shapes[channel]]++;
  }
  for (unsigned shape = 0; shape < SHAPE_COUNT; shape++)
    if (__builtin_popcount(shape) != FORM_TAPS) votes[shape] = 0;

  const double sampled_share = (double)sample->runs / divide_up(weights->filters, DENSE_FILTERS);
  Planes planes = {0};
  for (; planes.count < MAX_PLANES; planes.count++) {
    unsigned best = 0;
    for (unsigned shape = 1; shape < SHAPE_COUNT; shape++)
      if (votes[shape] > votes[best]) best = shape;
    if (votes[best] < LEAST_KERNELS_PER_PLANE * weights->channels * sampled_share) break;
    votes[best] = 0;
    for (int i = 0; best; best &= best - 1) planes.taps[planes.count][i++] = (uint8_t)__builtin_ctz(best);
  }
  return planes;
}

void match_planes(const Planes *planes, uint8_t plane_of[SHAPE_COUNT]) {
  memset(plane_of, NO_PLANE, SHAPE_COUNT);
  for (int plane = planes->count - 1; plane >= 0; plane--) {
    unsigned shape = 0;
    for (int i = 0; i < FORM_TAPS; i++) shape |= 1u << planes->taps[plane][i];
    for (unsigned part = shape; part; part = (part - 1) & shape) plane_of[part] = (uint8_t)plane;
  }
}

bool take_census(const Weights *weights, Slide slide, Census *census) {
  const int all_runs = divide_up(weights->filters, DENSE_FILTERS), unit = weights->is_int8 ? QUAD : 1;
  const bool has_planes = weights->is_int8 && is_pattern_sized(slide);
  const int kernels = has_planes ? SAMPLED_FOR_PLANES : SAMPLED_KERNELS;
  const int wanted_runs = max_int(FEWEST_SAMPLED_RUNS, kernels / DENSE_FILTERS / weights->channels);
  Sample sample = {weights, .runs = min_int(all_runs, wanted_runs)};
  if (!allocate_spreads(weights, sample.spreads, DENSE_FILTERS)) return false;
  const Planes planes = has_planes ? choose_planes(&sample) : (Planes){0};
  const Fit *fits = !weights->is_int8 && suits_forms(slide) ? shape_fits() : NULL;
  uint8_t plane_of[SHAPE_COUNT];
  match_planes(&planes, plane_of);

  int seen = 0, with_four_taps = 0, in_forms = 0, in_planes = 0, loose = 0, dense = 0;
  for (int run = 0; run < sample.runs; run++) {
    spread_run(&sample, run);
    for (int first = 0; first < weights->channels; first += unit) {
      uint64_t any_filter = 0;
      for (int i = 0; i < DENSE_FILTERS; i++) {
        uint64_t left = 0;
        for (int channel = first; channel < first + unit; channel++) {
          const uint64_t shape = sample.spreads[i].shapes[channel];
          const bool has_plane = planes.count && plane_of[shape] != NO_PLANE;
          seen += __builtin_popcountll(shape);
          with_four_taps += __builtin_popcountll(shape) == FORM_TAPS;
          in_forms += fits && fits[shape].form != NO_FORM;
          in_planes += has_plane;
          left |= has_plane ? 0 : shape;
          any_filter |= shape;
        }
        loose += __builtin_popcountll(left);
      }
      dense += __builtin_popcountll(any_filter);
    }
  }
  free(spreads_memory(sample.spreads));

  // A sample of dead filters says nothing, so the worst is assumed.
  if (!seen) seen = loose = dense = 1;
  const double scale = (double)weights->count / seen;
  *census = (Census){
      .form_kernels = scale * in_forms,
      .entries_beside_forms = scale * (loose - FORM_TAPS * in_forms),
      .sparse_entries = scale * (loose + in_planes),
      .dense_entries = scale * dense,
      .four_tap_share = (double)FORM_TAPS * with_four_taps / seen,
      .planes = planes,
  };
  return true;
}
