// The options that an app or a script passes to the delegate as text.
#pragma once

#include "gpu/device.h"
#include "cpu/variant.h"
#include "tuning.h"

typedef struct {
  int threads;                   // zero to follow the interpreter
  const Variant *floats, *int8;  // null on a CPU that has no vector variant
  const Variant *fp32;           // for channel-last tensors, which are fp32 at either precision
  bool claims_all;
  int trial;  // every layer takes the tiling that ranks here by estimated cost
  Tuning tuning;
  bool wants_gpu;
  GpuOptions gpu;
} Options;

// On failure, `error` names the option and what it accepts. Free the tuning either way.
bool parse_options(const char *const *keys, const char *const *values, size_t count, Options *options, char *error,
                   size_t error_size);
