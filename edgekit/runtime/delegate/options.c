#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Returns what is wrong with the option, or null.
static const char *parse_option(const char *key, const char *value, Options *options) {
  if (!strcmp(key, "threads")) {
    char *end;
    const long threads = strtol(value, &end, 10);
    if (end == value || *end || threads < 1 || threads > 256) return "expected a whole number from 1 to 256";
    options->threads = (int)threads;
    return NULL;
  }
  if (!strcmp(key, "isa")) {
    options->variant = find_variant(value);
    if (options->variant || !strcmp(value, "auto")) return NULL;
    return "expected auto, reference, or whichever of avx512, avx2 and neon this CPU has";
  }
  if (!strcmp(key, "claim")) {
    options->claims_all = !strcmp(value, "all");
    return options->claims_all || !strcmp(value, "faster") ? NULL : "expected faster or all";
  }
  if (!strcmp(key, "precision")) return strcmp(value, "fp32") ? "only fp32 is supported" : NULL;
  if (!strcmp(key, "backend")) return strcmp(value, "cpu") ? "only cpu is supported" : NULL;
  return "unknown option; there are threads, isa, claim, precision and backend";
}

bool parse_options(const char *const *keys, const char *const *values, size_t count, Options *options, char *error,
                   size_t error_size) {
  *options = (Options){.variant = find_variant("auto")};
  for (size_t i = 0; i < count; i++) {
    const char *problem = parse_option(keys[i], values[i], options);
    if (!problem) continue;
    snprintf(error, error_size, "edgekit delegate: %s=%s: %s", keys[i], values[i], problem);
    return false;
  }
  return true;
}
