#include "loops.h"

#include <stdlib.h>

// A pattern that most filters lack would be mostly padding.
static void choose_patterns(const Weights *weights, const Spread *spread, LoopStatistics *statistics) {
  int counts[PATTERN_COUNT] = {0};
  for (int filter = 0; filter < weights->filters; filter++) {
    spread_filter(weights, filter, spread);
    for (int channel = 0; channel < weights->channels; channel++)
      counts[spread->patterns[channel]] += __builtin_popcountll(spread->patterns[channel]) == LANES;
  }
  // In the order of their numbers, so that layers with the same patterns share a kernel.
  for (int pattern = 0, loop = MAX_SIDE; pattern < PATTERN_COUNT; pattern++) {
    if (counts[pattern] < weights->filters) continue;
    int rank = 0;
    for (int other = 0; other < PATTERN_COUNT; other++)
      rank += counts[other] > counts[pattern] || (counts[other] == counts[pattern] && other < pattern);
    if (rank >= MOST_PATTERN_LOOPS) continue;
    statistics->loops.taps[loop] = pattern;
    for (int tap = 0; tap < PATTERN_TAPS; tap++) statistics->loop_of_pattern[pattern & ~(1 << tap)] = (int8_t)loop;
    loop++;
  }
}

static Lengths measure_filter(const Spread *spread, Slide slide, const LoopStatistics *statistics) {
  Lengths lengths = {0};
  for (int channel = 0; channel < spread->channels; channel++) {
    const int loop = pattern_loop(statistics, slide, spread->patterns[channel]);
    if (loop) lengths.steps[loop]++;
    for (uint64_t rest = loop ? 0 : spread->patterns[channel]; rest; rest &= rest - 1)
      lengths.steps[__builtin_ctzll(rest) % slide.width]++;
  }
  for (int column = 0; column < slide.width; column++) lengths.steps[column] = divide_up(lengths.steps[column], LANES);
  return lengths;
}

bool count_loops(const Weights *weights, Slide slide, LoopStatistics *statistics) {
  *statistics = (LoopStatistics){.lengths = malloc(weights->filters * sizeof(Lengths))};
  Spread spread;
  const bool has_memory = allocate_spreads(weights, &spread, 1) && statistics->lengths;
  if (has_memory && is_pattern_sized(slide)) choose_patterns(weights, &spread, statistics);
  for (int filter = 0; has_memory && filter < weights->filters; filter++) {
    spread_filter(weights, filter, &spread);
    statistics->lengths[filter] = measure_filter(&spread, slide, statistics);
    for (int column = 0; column < slide.width; column++)
      if (statistics->lengths[filter].steps[column]) statistics->loops.taps[column] = 1 << column;
  }
  free(spreads_memory(&spread));
  return has_memory;
}
