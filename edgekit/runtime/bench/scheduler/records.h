// The scheduler's output.
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum { HEARTBEAT_MS = 2000 };

typedef struct {
  FILE *file;
  double last_ms;
  bool is_broken;  // nobody is listening any more
} Records;

void record(Records *records, const char *kind, const char *engine, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

// Call this at least every HEARTBEAT_MS while waiting.
void show_life(Records *records);
