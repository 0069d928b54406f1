#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Options *options;
  const char *isa;
  Precision precision;
  char problem[160];
} Parser;

static bool parse_number(const char *text, int least, int most, int *number) {
  char *end;
  const long value = strtol(text, &end, 10);
  *number = (int)value;
  return end != text && !*end && value >= least && value <= most;
}

// Returns what is wrong with the option, or null.
static const char *parse_option(Parser *parser, const char *key, const char *value) {
  Options *options = parser->options;
  if (!strcmp(key, "threads"))
    return parse_number(value, 1, 256, &options->threads) ? NULL : "expected a whole number from 1 to 256";
  if (!strcmp(key, "trial"))
    return parse_number(value, 0, 255, &options->trial) ? NULL : "expected a whole number from 0 to 255";
  if (!strcmp(key, "isa")) {
    parser->isa = value;
    if (find_variant(value, FP32) || !strcmp(value, "auto")) return NULL;
    return "expected auto, reference, or whichever of avx512, avx2, neon and armv8 this CPU has";
  }
  if (!strcmp(key, "claim")) {
    options->claims_all = !strcmp(value, "all");
    return options->claims_all || !strcmp(value, "faster") ? NULL : "expected faster or all";
  }
  if (!strcmp(key, "precision")) {
    parser->precision = strcmp(value, "fp16") ? FP32 : FP16;
    return parser->precision == FP16 || !strcmp(value, "fp32") ? NULL : "expected fp32 or fp16; int8 goes by the file";
  }
  if (!strcmp(key, "tuning")) {
    free_tuning(&options->tuning);
    return read_tuning(value, &options->tuning, parser->problem, sizeof parser->problem) ? NULL : parser->problem;
  }
  if (!strcmp(key, "backend")) return strcmp(value, "cpu") ? "only cpu is supported" : NULL;
  return "unknown option; there are threads, isa, claim, precision, tuning, trial and backend";
}

bool parse_options(const char *const *keys, const char *const *values, size_t count, Options *options, char *error,
                   size_t error_size) {
  *options = (Options){0};
  Parser parser = {options, "auto", FP32};
  for (size_t i = 0; i < count; i++) {
    const char *problem = parse_option(&parser, keys[i], values[i]);
    if (!problem) continue;
    snprintf(error, error_size, "edgekit delegate: %.60s=%.700s: %s", keys[i], values[i], problem);
    return false;
  }
  options->floats = find_variant(parser.isa, parser.precision);
  options->matrices = find_variant(parser.isa, FP32);
  options->int8 = find_variant(parser.isa, INT8);
  if (options->floats || parser.precision == FP32) return true;
  snprintf(error, error_size, "edgekit delegate: precision=fp16: needs NEON with ARMv8.2's fp16; only fp32 runs here");
  return false;
}
