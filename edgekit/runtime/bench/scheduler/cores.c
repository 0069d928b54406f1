#define _GNU_SOURCE
#include "cores.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "clock.h"

// Long enough for the governor to raise the clock after a rest. The best piece counts, so other tasks do not.
enum { REFERENCE_MS = 100, STEPS_PER_PIECE = 1000000 };
enum { WAKING_MS = 1000 };

static bool has_core(const CoreSet *set, int core) { return set->words[core / 64] >> core % 64 & 1; }

void add_core(CoreSet *set, int core) { set->words[core / 64] |= 1ull << core % 64; }

int last_core(const CoreSet *set) {
  int core = MAX_CORES - 1;
  while (core >= 0 && !has_core(set, core)) core--;
  return core;
}

void add_allowed_cores(CoreSet *set, int process) {
  CoreSet allowed = {0};
  sched_getaffinity(process, sizeof allowed, (cpu_set_t *)&allowed);
  for (int i = 0; i < MAX_CORES / 64; i++) set->words[i] |= allowed.words[i];
}

bool pin(int process, const CoreSet *set) { return !sched_setaffinity(process, sizeof *set, (const cpu_set_t *)set); }

bool wake_and_pin(const CoreSet *set) {
  for (const double end = now_milliseconds() + WAKING_MS; last_core(set) >= 0 && now_milliseconds() < end;)
    if (pin(0, set)) return true;
  return false;
}

void record_cores(Records *records, const CoreSet *set) {
  char list[MAX_CORES * 6] = "";
  for (int core = 0, length = 0; core < MAX_CORES; core++)
    if (has_core(set, core))
      length += snprintf(list + length, sizeof list - (size_t)length, "%s%d", length ? "," : "", core);
  record(records, "cores", "", "[%s]", list);
}

double reference_milliseconds(int core) {
  CoreSet only = {0};
  if (core >= 0) add_core(&only, core);
  if (core >= 0 && !wake_and_pin(&only)) return 0;
  double best = INFINITY;
  for (double start = now_milliseconds(), end = start + REFERENCE_MS; start < end;) {
    // Each step waits for the one before, so the time follows the clock and nothing else.
    uint64_t state = 1;
    for (int step = 0; step < STEPS_PER_PIECE; step++) {
      state *= state | 3;
      __asm__ volatile("" : "+r"(state));
    }
    const double now = now_milliseconds();
    if (now - start < best) best = now - start;
    start = now;
  }
  return best;
}

long current_kilohertz(int core) {
  char path[96], text[32] = "";
  snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_cur_freq", core);
  FILE *file = fopen(path, "r");
  if (!file) return 0;
  const size_t length = fread(text, 1, sizeof text - 1, file);
  fclose(file);
  return length ? strtol(text, NULL, 10) : 0;
}
