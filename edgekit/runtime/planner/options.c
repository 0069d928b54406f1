#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/workers.h"

typedef struct {
  Options *options;
  const char *isa;
  char problem[160];
} Parser;

static bool parse_number(const char *text, int least, int most, int *number) {
  char *end;
  const long value = strtol(text, &end, 10);
  *number = (int)value;
  return end != text && !*end && value >= least && value <= most;
}

// The value's place among three words, or -1.
static int position_of(const char *value, const char *const words[3]) {
  for (int i = 0; i < 3; i++)
    if (!strcmp(value, words[i])) return i;
  return -1;
}

static const char *parse_path(const char *value, char path[PATH_BYTES]) {
  return snprintf(path, PATH_BYTES, "%s", value) < PATH_BYTES ? NULL : "the path is too long";
}

// These two return what is wrong with the option, or null.

static const char *parse_gpu_option(GpuOptions *options, const char *key, const char *value) {
  if (!strcmp(key, "cache")) return parse_path(value, options->cache);
  if (!strcmp(key, "opencl")) return parse_path(value, options->library);
  if (!strcmp(key, "kernels")) {
    options->is_dense = !strcmp(value, "dense");
    return options->is_dense || !strcmp(value, "auto") ? NULL : "expected auto or dense";
  }
  if (!strcmp(key, "memory")) {
    const int reading = position_of(value, (const char *[]){"auto", "buffers", "images"});
    options->reading = reading;
    return reading < 0 ? "expected auto, buffers or images" : NULL;
  }
  return "unknown option; there are threads, isa, claim, precision, tuning, trial, backend, cache, opencl, kernels and "
         "memory";
}

static const char *parse_option(Parser *parser, const char *key, const char *value) {
  Options *options = parser->options;
  if (!strcmp(key, "threads"))
    return parse_number(value, 1, MAX_THREADS, &options->threads) ? NULL : "expected a whole number from 1 to 256";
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
    const int precision = position_of(value, GPU_PRECISION_NAMES);
    options->gpu.precision = precision;
    return precision < 0 ? "expected fp32, fp16 or fp16-storage; int8 goes by the file" : NULL;
  }
  if (!strcmp(key, "tuning")) {
    free_tuning(&options->tuning);
    return read_tuning(value, &options->tuning, parser->problem, sizeof parser->problem) ? NULL : parser->problem;
  }
  if (!strcmp(key, "backend")) {
    options->wants_gpu = !strcmp(value, "gpu");
    return options->wants_gpu || !strcmp(value, "cpu") ? NULL : "expected cpu or gpu";
  }
  return parse_gpu_option(&options->gpu, key, value);
}

bool parse_options(const char *const *keys, const char *const *values, size_t count, Options *options, char *error,
                   size_t error_size) {
  *options = (Options){0};
  Parser parser = {options, "auto"};
  for (size_t i = 0; i < count; i++) {
    const char *problem = parse_option(&parser, keys[i], values[i]);
    if (!problem) continue;
    snprintf(error, error_size, "edgekit delegate: %.60s=%.700s: %s", keys[i], values[i], problem);
    return false;
  }
  // What a GPU leaves, or cannot run after all, is in fp32, which every CPU has.
  const GpuPrecision precision = options->wants_gpu ? GPU_FP32 : options->gpu.precision;
  options->floats = find_variant(parser.isa, precision == GPU_FP16 ? FP16 : FP32);
  options->fp32 = find_variant(parser.isa, FP32);
  options->int8 = find_variant(parser.isa, INT8);
  if (precision == GPU_FP32 || (precision == GPU_FP16 && options->floats)) return true;
  snprintf(error, error_size, "edgekit delegate: precision=%s: needs %s", GPU_PRECISION_NAMES[precision],
           precision == GPU_FP16 ? "NEON with ARMv8.2's fp16; only fp32 runs here" : "backend=gpu");
  return false;
}
