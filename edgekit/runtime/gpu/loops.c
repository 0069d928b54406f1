#include "loops.h"

#include <stdlib.h>

// A shape that most filters lack would be mostly padding.
static void choose_shapes(const Weights *weights, const Spread *spread, Survey *survey) {
  int counts[SHAPE_COUNT] = {0};
  for (int filter = 0; filter < weights->filters; filter++) {
    spread_filter(weights, filter, spread);
    for (int channel = 0; channel < weights->channels; channel++)
      counts[spread->shapes[channel]] += __builtin_popcountll(spread->shapes[channel]) == LANES;
  }
  // In the order of their numbers, so that layers with the same shapes share a kernel.
  for (int shape = 0, loop = MAX_SIDE; shape < SHAPE_COUNT; shape++) {
    if (counts[shape] < weights->filters) continue;
    int rank = 0;
    for (int other = 0; other < SHAPE_COUNT; other++)
      rank += counts[other] > counts[shape] || (counts[other] == counts[shape] && other < shape);
    if (rank >= MOST_SHAPE_LOOPS) continue;
    survey->loops.taps[loop] = shape;
    for (int tap = 0; tap < PATTERN_TAPS; tap++) survey->loop_of_shape[shape & ~(1 << tap)] = (int8_t)loop;
    loop++;
  }
}

static Lengths measure_filter(const Spread *spread, Slide slide, const Survey *survey) {
  Lengths lengths = {0};
  for (int channel = 0; channel < spread->channels; channel++) {
    const int loop = shape_loop(survey, slide, spread->shapes[channel]);
    if (loop) lengths.steps[loop]++;
    for (uint64_t rest = loop ? 0 : spread->shapes[channel]; rest; rest &= rest - 1)
      lengths.steps[__builtin_ctzll(rest) % slide.width]++;
  }
  for (int column = 0; column < slide.width; column++) lengths.steps[column] = divide_up(lengths.steps[column], LANES);
  return lengths;
}

bool survey_loops(const Weights *weights, Slide slide, Survey *survey) {
  *survey = (Survey){.lengths = malloc(weights->filters * sizeof(Lengths))};
  Spread spread;
  const bool has_memory = allocate_spreads(weights, &spread, 1) && survey->lengths;
  if (has_memory && is_pattern_sized(slide)) choose_shapes(weights, &spread, survey);
  for (int filter = 0; has_memory && filter < weights->filters; filter++) {
    spread_filter(weights, filter, &spread);
    survey->lengths[filter] = measure_filter(&spread, slide, survey);
    for (int column = 0; column < slide.width; column++)
      if (survey->lengths[filter].steps[column]) survey->loops.taps[column] = 1 << column;
  }
  free(spreads_memory(&spread));
  return has_memory;
}
