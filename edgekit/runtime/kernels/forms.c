#include "forms.h"

static Fit fits[SHAPE_COUNT];

// Tries every placement of the two strokes of every form, and notes the shapes that result.
__attribute__((constructor)) static void fit_shapes(void) {
  for (int shape = 0; shape < SHAPE_COUNT; shape++) fits[shape].form = NO_FORM;
  for (int form = 0; form < FORM_COUNT; form++)
    for (int placement = 0; placement < PATTERN_TAPS * PATTERN_TAPS; placement++) {
      Fit fit = {.form = (uint8_t)form};
      unsigned shape = 0;
      for (int i = 0; i < FORM_TAPS; i++) {
        const FormTap tap = FORMS[form][i];
        const int anchor = tap.stroke ? placement / PATTERN_TAPS : placement % PATTERN_TAPS;
        const int y = anchor / PATTERN_SIDE + tap.y, x = anchor % PATTERN_SIDE + tap.x;
        fit.taps[i] = (uint8_t)(y * PATTERN_SIDE + x);
        if (y < PATTERN_SIDE && x < PATTERN_SIDE) shape |= 1u << fit.taps[i];
      }
      if (__builtin_popcount(shape) == FORM_TAPS && fits[shape].form == NO_FORM) fits[shape] = fit;
    }
}

const Fit *shape_fits(void) { return fits; }
