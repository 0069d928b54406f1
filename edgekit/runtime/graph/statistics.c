#include "statistics.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLED_KERNELS = 2048, SAMPLED_FOR_PLANES = 8192, FEWEST_SAMPLED_GROUPS = 2 };

// Below this many kernels for each channel, gathering a pattern's plane costs more than it saves. Planes also
// push the panel out of L1.
static const double LEAST_KERNELS_PER_PLANE = 1.5;

typedef struct {
  const Weights *weights;
  Spread spreads[DENSE_FILTERS];
  int groups;
} Sample;

static void spread_group(const Sample *sample, int group) {
  const int first =
      (int)((2ll * group + 1) * divide_up(sample->weights->filters, DENSE_FILTERS) / (2 * sample->groups));
  for (int i = 0; i < DENSE_FILTERS; i++)
    spread_filter(sample->weights, first * DENSE_FILTERS + i, &sample->spreads[i]);
}

bool has_planes_to_gain(double kernels, const Weights *weights) {
  return kernels >= LEAST_KERNELS_PER_PLANE * weights->channels;
}

static Planes choose_planes(const Sample *sample) {
  const Weights *weights = sample->weights;
  int votes[PATTERN_COUNT] = {0};
  for (int group = 0; group < sample->groups; group++) {
    spread_group(sample, group);
    for (int i = 0; i < DENSE_FILTERS; i++)
      for (int channel = 0; channel < weights->channels; channel++) votes[sample->spreads[i].patterns[channel]]++;
  }
  for (unsigned pattern = 0; pattern < PATTERN_COUNT; pattern++)
    if (__builtin_popcount(pattern) != CLASS_TAPS) votes[pattern] = 0;

  const double sampled_share = (double)sample->groups / divide_up(weights->filters, DENSE_FILTERS);
  Planes planes = {0};
  for (; planes.count < MAX_PLANES; planes.count++) {
    unsigned best = 0;
    for (unsigned pattern = 1; pattern < PATTERN_COUNT; pattern++)
      if (votes[pattern] > votes[best]) best = pattern;
    if (!has_planes_to_gain(votes[best] / sampled_share, weights)) break;
    votes[best] = 0;
    for (int i = 0; best; best &= best - 1) planes.taps[planes.count][i++] = (uint8_t)__builtin_ctz(best);
  }
  return planes;
}

void match_planes(const Planes *planes, uint8_t plane_of[PATTERN_COUNT]) {
  memset(plane_of, NO_PLANE, PATTERN_COUNT);
  for (int plane = planes->count - 1; plane >= 0; plane--) {
    unsigned pattern = 0;
    for (int i = 0; i < CLASS_TAPS; i++) pattern |= 1u << planes->taps[plane][i];
    for (unsigned part = pattern; part; part = (part - 1) & pattern) plane_of[part] = (uint8_t)plane;
  }
}

const Statistics *gather_statistics(Pool *pool, const Weights *weights, Slide slide) {
  const int all_groups = divide_up(weights->filters, DENSE_FILTERS), unit = has_int8_weights(weights) ? QUAD : 1;
  const bool has_planes = has_int8_weights(weights) && is_pattern_sized(slide);
  const int kernels = has_planes ? SAMPLED_FOR_PLANES : SAMPLED_KERNELS;
  const int wanted_groups = max_int(FEWEST_SAMPLED_GROUPS, kernels / DENSE_FILTERS / weights->channels);
  Sample sample = {weights, .groups = min_int(all_groups, wanted_groups)};
  Statistics *statistics = POOL_ARRAY(pool, Statistics, 1);
  if (!statistics || !allocate_spreads(weights, sample.spreads, DENSE_FILTERS)) return NULL;
  const Planes planes = has_planes ? choose_planes(&sample) : (Planes){0};
  const Fit *fits = !has_int8_weights(weights) && suits_classes(slide) ? pattern_fits() : NULL;
  uint8_t plane_of[PATTERN_COUNT];
  match_planes(&planes, plane_of);

  int seen = 0, with_four_taps = 0, in_classes = 0, in_planes = 0, loose = 0, dense = 0;
  for (int group = 0; group < sample.groups; group++) {
    spread_group(&sample, group);
    for (int first = 0; first < weights->channels; first += unit) {
      uint64_t any_filter = 0;
      for (int i = 0; i < DENSE_FILTERS; i++) {
        uint64_t left = 0;
        for (int channel = first; channel < first + unit; channel++) {
          const uint64_t pattern = sample.spreads[i].patterns[channel];
          if (!pattern) continue;
          const bool has_plane = planes.count && plane_of[pattern] != NO_PLANE;
          const int taps = __builtin_popcountll(pattern);
          seen += taps;
          with_four_taps += taps == CLASS_TAPS;
          in_classes += fits && fits[pattern].class != NO_CLASS;
          in_planes += has_plane;
          left |= has_plane ? 0 : pattern;
          any_filter |= pattern;
        }
        if (left) loose += __builtin_popcountll(left);
      }
      dense += __builtin_popcountll(any_filter);
    }
  }
  free(spreads_memory(sample.spreads));

  // A sample of dead filters says nothing, so the worst is assumed.
  if (!seen) seen = loose = dense = 1;
  const double scale = (double)weights->count / seen;
  *statistics = (Statistics){
      .classed_kernels = scale * in_classes,
      .entries_beside_classes = scale * (loose - CLASS_TAPS * in_classes),
      .sparse_entries = scale * (loose + in_planes),
      .dense_entries = scale * dense,
      .four_tap_share = (double)CLASS_TAPS * with_four_taps / seen,
      .planes = planes,
  };
  return statistics;
}
