#include "plan.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 20, LARGEST_COUNT = 1000000 };

// The scheduler turns a count into an int.
#define COUNT(name) {#name, offsetof(MeasurementPlan, name), LARGEST_COUNT}
#define NUMBER(name) {#name, offsetof(MeasurementPlan, name), INFINITY}

static const struct {
  const char *name;
  size_t offset;
  double most;
} NUMBERS[] = {COUNT(rounds),        COUNT(warm_up_runs), NUMBER(turn_ms),
               COUNT(fewest_runs),   COUNT(most_runs),    NUMBER(slowdown_limit),
               NUMBER(most_repeats), NUMBER(cool_down_s), NUMBER(engine_timeout_s),
               NUMBER(totals_only),  NUMBER(with_stages)};

char *join_path(const char *folder, const char *name) {
  const size_t size = strlen(folder) + strlen(name) + 2;
  char *path = malloc(size);
  if (path) snprintf(path, size, "%s/%s", folder, name);
  return path;
}

static char *copy_word(char **values, const char *library_folder) {
  const char *word = strsep(values, "\t");
  if (!word) return NULL;
  return word[0] == '@' && word[1] == '/' ? join_path(library_folder, word + 2) : strdup(word);
}

static bool read_engine(char *values, const char *library_folder, EnginePlan *engine) {
  engine->name = copy_word(&values, library_folder);
  engine->tolerance = copy_word(&values, library_folder);
  engine->expected = copy_word(&values, library_folder);
  for (int i = 0; i < MAX_WORDS && values; i++) engine->command[i] = copy_word(&values, library_folder);
  return engine->name && engine->tolerance && engine->expected && engine->command[0] && !values;
}

static bool read_number(const char *text, double most, double *number) {
  char *end;
  *number = strtod(text, &end);
  return end != text && !*end && *number >= 0 && *number <= most;
}

static bool read_line(char *values, const char *library_folder, MeasurementPlan *plan) {
  const char *name = strsep(&values, "\t");
  if (!values) return false;
  if (!strcmp(name, "engine"))
    return plan->engine_count < MAX_ENGINES &&
           read_engine(values, library_folder, &plan->engines[plan->engine_count++]);
  if (!strcmp(name, "select")) {
    EnginePlan *engine = plan->engine_count ? &plan->engines[plan->engine_count - 1] : NULL;
    return engine && !engine->selection && (engine->selection = strdup(values));
  }
  if (!strcmp(name, "core") || !strcmp(name, "spare_core")) {
    double core;
    if (!read_number(values, MAX_CORES - 1, &core)) return false;
    add_core(strcmp(name, "core") ? &plan->spare_cores : &plan->cores, (int)core);
    return true;
  }
  for (size_t i = 0; i < sizeof NUMBERS / sizeof *NUMBERS; i++)
    if (!strcmp(name, NUMBERS[i].name))
      return read_number(values, NUMBERS[i].most, (double *)((char *)plan + NUMBERS[i].offset));
  return false;
}

bool read_measurement_plan(const char *folder, const char *library_folder, MeasurementPlan *plan) {
  memset(plan, 0, sizeof *plan);
  char *path = join_path(folder, "plan.tsv"), *text = calloc(MOST_BYTES + 2, 1);
  FILE *file = path && text ? fopen(path, "r") : NULL;
  const size_t size = file ? fread(text, 1, MOST_BYTES + 1, file) : 0;
  bool is_sound = file && size <= MOST_BYTES && strlen(text) == size;
  for (char *rest = text; is_sound && rest && *rest;) is_sound = read_line(strsep(&rest, "\n"), library_folder, plan);
  if (file) fclose(file);
  free(text);
  free(path);
  return is_sound && plan->engine_count > 0;
}

void free_measurement_plan(MeasurementPlan *plan) {
  for (EnginePlan *engine = plan->engines; engine < plan->engines + plan->engine_count; engine++) {
    free(engine->name);
    free(engine->tolerance);
    free(engine->expected);
    free(engine->selection);
    for (int i = 0; i < MAX_WORDS; i++) free(engine->command[i]);
  }
}
