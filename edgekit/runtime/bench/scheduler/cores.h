// Where the engines run, and how fast those cores are just now.
#pragma once

#include <stdint.h>

#include "records.h"

enum { MAX_CORES = 1024 };

typedef struct {
  uint64_t words[MAX_CORES / 64];
} CoreSet;

void add_core(CoreSet *set, int core);

// -1 if the set is empty.
int last_core(const CoreSet *set);

// Adds those on which a process, or with 0 this thread, may run just now. Snapdragon's kernels leave parked cores out.
void add_allowed_cores(CoreSet *set, int process);

// False if the system refuses.
bool pin(int process, const CoreSet *set);

// Pins this thread. Phones park their fastest cores until there is work, so it keeps busy and tries for a while.
bool wake_and_pin(const CoreSet *set);

void record_cores(Records *records, const CoreSet *set);

// The time of a fixed piece of arithmetic. It needs no root, and rises when the core is throttled.
// Cores differ in speed, so it always runs on the same one. Zero if that core cannot be had.
// With -1, for a system that cannot pin, it runs anywhere.
double reference_milliseconds(int core);

// Zero where the system does not tell.
long current_kilohertz(int core);
