#include "weights.h"

#include <stdlib.h>
#include <string.h>

size_t count_weights(const Weights *weights) {
  const size_t stored = stored_count(weights);
  unsigned count = 0;
  if (weights->is_int8)
    for (size_t i = 0; i < stored; i++) count += ((const int8_t *)weights->values)[i] != 0;
  else
    for (size_t i = 0; i < stored; i++) count += ((const float *)weights->values)[i] != 0;
  return count;
}

static size_t spread_bytes(const Weights *weights, int channels) {
  return channels * (sizeof(uint64_t) + (size_t)round_up(weights->taps * (weights->is_int8 ? 1 : sizeof(float)), 2));
}

bool allocate_spreads(const Weights *weights, Spread *spreads, int count) {
  const int channels = round_up(weights->channels, QUAD);
  const size_t bytes = spread_bytes(weights, channels);
  char *memory = malloc(count * bytes);
  spreads[0].patterns = NULL;
  for (int i = 0; memory && i < count; i++)
    spreads[i] = (Spread){channels, memory + i * bytes + channels * sizeof(uint64_t), (void *)(memory + i * bytes)};
  return memory;
}

// This runs once for each weight at load time, so its two tests are made constants.
static inline __attribute__((always_inline)) int spread_rows(const Weights weights, int filter, const Spread spread,
                                                             bool as_int8, bool as_csr) {
  int sum = 0;
  for (int tap = 0; tap < weights.taps; tap++) {
    const int row = filter * weights.taps + tap;
    const int start = as_csr ? weights.row_starts[row] : row * weights.channels;
    const int end = as_csr ? weights.row_starts[row + 1] : start + weights.channels;
    for (int i = start; i < end; i++) {
      const int channel = as_csr ? weights.row_channels[i] : i - start, to = tap * spread.channels + channel;
      if (as_int8) {
        const int8_t value = ((int8_t *)spread.values)[to] = ((const int8_t *)weights.values)[i];
        spread.patterns[channel] |= (uint64_t)(value != 0) << tap;
        sum += value;
      } else {
        const float value = ((float *)spread.values)[to] = ((const float *)weights.values)[i];
        spread.patterns[channel] |= (uint64_t)(value != 0) << tap;
      }
    }
  }
  return sum;
}

int spread_filter(const Weights *weights, int filter, const Spread *spread) {
  memset(spread->patterns, 0, spread_bytes(weights, spread->channels));
  if (filter >= weights->filters) return 0;
#define SPREAD(as_int8, as_csr) spread_rows(*weights, filter, *spread, as_int8, as_csr)
  if (weights->is_int8) return weights->row_starts ? SPREAD(true, true) : SPREAD(true, false);
  return weights->row_starts ? SPREAD(false, true) : SPREAD(false, false);
}
