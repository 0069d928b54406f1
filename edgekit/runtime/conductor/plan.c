#include "plan.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER(name) {#name, offsetof(MeasurementPlan, name)}

static const struct {
  const char *name;
  size_t offset;
} NUMBERS[] = {NUMBER(rounds),           NUMBER(warm_up_runs),   NUMBER(turn_ms),      NUMBER(fewest_runs),
               NUMBER(most_runs),        NUMBER(slowdown_limit), NUMBER(most_repeats), NUMBER(cool_down_s),
               NUMBER(engine_timeout_s), NUMBER(totals_only),    NUMBER(with_stages)};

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
    const long core = strtol(values, NULL, 10);
    if (core < 0 || core >= MAX_CORES) return false;
    add_core(strcmp(name, "core") ? &plan->spare_cores : &plan->cores, (int)core);
    return true;
  }
  for (size_t i = 0; i < sizeof NUMBERS / sizeof *NUMBERS; i++)
    if (!strcmp(name, NUMBERS[i].name)) {
      *(double *)((char *)plan + NUMBERS[i].offset) = strtod(values, NULL);
      return true;
    }
  return false;
}

bool read_measurement_plan(const char *folder, const char *library_folder, MeasurementPlan *plan) {
  memset(plan, 0, sizeof *plan);
  char *path = join_path(folder, "plan.tsv"), *line = NULL;
  FILE *file = path ? fopen(path, "r") : NULL;
  bool is_sound = file;
  for (size_t capacity = 0; is_sound && getline(&line, &capacity, file) > 0;) {
    line[strcspn(line, "\n")] = '\0';
    is_sound = read_line(line, library_folder, plan);
  }
  if (file) fclose(file);
  free(line);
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
