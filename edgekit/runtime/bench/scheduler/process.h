// A child process that is spoken to through its stdin and stdout. There is one implementation for Windows, and one for
// the other systems.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CANNOT_START = 127, NOTHING_YET = -1 };

typedef struct {
  int id;  // zero if it is not running
  intptr_t handle, input, output;
} Process;

// Runs in `folder`, with stderr going to the file `log_path`, and ends when this process does. Sets errno on failure.
Process start_process(char *const *command, const char *folder, const char *log_path);

bool send_to_process(const Process *process, const char *bytes, size_t size);

// Returns how many bytes came, zero at the end of its output, or NOTHING_YET.
int read_from_process(const Process *process, char *bytes, int most, int timeout_ms);

// Waits for its end, and returns a status in the encoding of Linux's waitpid.
int end_process(Process *process, bool by_force);

void rest(int milliseconds);
