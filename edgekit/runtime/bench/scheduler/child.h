// One engine's process.
#pragma once

#include "plan.h"
#include "process.h"
#include "records.h"

typedef struct {
  const char *name;
  Records *records;
  double timeout_ms;
  Process process;
  char *log_path;
  char *reply;
  size_t capacity;
} Child;

Child start_child(const EnginePlan *engine, const char *folder, double timeout_s, Records *records);

// The reply, which lasts until the next request. Null if the child has ended, which is then on record.
const char *ask_child(Child *child, const char *format, ...) __attribute__((format(printf, 2, 3)));

void stop_child(Child *child);
