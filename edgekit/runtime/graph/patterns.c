#include "patterns.h"

static Fit fits[PATTERN_COUNT];

// Tries every placement of the two tap groups of every pattern class, and notes the patterns that result.
__attribute__((constructor)) static void fit_patterns(void) {
  for (int pattern = 0; pattern < PATTERN_COUNT; pattern++) fits[pattern].class = NO_CLASS;
  for (int class = 0; class < CLASS_COUNT; class++)
    for (int placement = 0; placement < PATTERN_TAPS * PATTERN_TAPS; placement++) {
      Fit fit = {.class = (uint8_t)class};
      unsigned pattern = 0;
      for (int i = 0; i < CLASS_TAPS; i++) {
        const ClassTap tap = PATTERN_CLASSES[class][i];
        const int anchor = tap.tap_group ? placement / PATTERN_TAPS : placement % PATTERN_TAPS;
        const int y = anchor / PATTERN_SIDE + tap.y, x = anchor % PATTERN_SIDE + tap.x;
        fit.taps[i] = (uint8_t)(y * PATTERN_SIDE + x);
        if (y < PATTERN_SIDE && x < PATTERN_SIDE) pattern |= 1u << fit.taps[i];
      }
      if (__builtin_popcount(pattern) == CLASS_TAPS && fits[pattern].class == NO_CLASS) fits[pattern] = fit;
    }
}

const Fit *pattern_fits(void) { return fits; }
