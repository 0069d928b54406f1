// The options that an app or a script passes to the delegate as text.
#pragma once

#include "../kernels/variant.h"

typedef struct {
  int threads;             // zero to follow the interpreter
  const Variant *variant;  // null on a CPU that has no vector variant
  bool claims_all;
} Options;

// On failure, `error` names the option and what it accepts.
bool parse_options(const char *const *keys, const char *const *values, size_t count, Options *options, char *error,
                   size_t error_size);
