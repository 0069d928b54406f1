// plan.tsv: one setting per line, as a name and its values, separated by tabs.
//
// An `engine` line has a name, a tolerance, the file of expected outputs, and then the command. Paths are relative to
// the plan's folder, but a leading "@/" in a command's word stands for the library folder. A `select` line has
// the words of that request for the engine above it. Such engines share a process if their commands are the same.
#pragma once

#include "cores.h"

// A mixture has an engine for each stage, and for each point in two precisions.
enum { MAX_ENGINES = 40, MAX_WORDS = 32 };

typedef struct {
  char *name, *tolerance, *expected, *selection;
  char *command[MAX_WORDS + 1];
} EnginePlan;

typedef struct {
  double rounds, warm_up_runs, turn_ms, fewest_runs, most_runs, totals_only, with_stages;
  double slowdown_limit, most_repeats, cool_down_s, engine_timeout_s;
  CoreSet cores, spare_cores;  // from `core` and `spare_core` lines; the second serves if the first is refused
  EnginePlan engines[MAX_ENGINES];
  int engine_count;
} MeasurementPlan;

// False if the file is missing, malformed or above 1 MB. Free the plan either way.
bool read_measurement_plan(const char *folder, const char *library_folder, MeasurementPlan *plan);
void free_measurement_plan(MeasurementPlan *plan);

// Null if memory runs out.
char *join_path(const char *folder, const char *name);
