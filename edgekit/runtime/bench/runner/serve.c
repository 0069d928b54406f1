#include "serve.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "events.h"
#include "memory.h"
#include "output.h"

enum { CHUNK_BYTES = 1 << 16, MOST_PROFILES = 5 };

int parse_count(const char *text) {
  char *end;
  const long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > 1000000) fail("expected a count from 1 to 1000000, not '%s'", text);
  return (int)count;
}

static Bytes read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) fail("cannot open %s: %s", path, strerror(errno));
  Bytes bytes = {0};
  for (size_t count = 1; count > 0; bytes.size += count) {
    bytes.data = resize(bytes.data, bytes.size + CHUNK_BYTES);
    count = fread((char *)bytes.data + bytes.size, 1, CHUNK_BYTES, file);
  }
  fclose(file);
  return bytes;
}

static void read_inputs(const Engine *engine, const char *path) {
  const Bytes inputs = read_file(path);
  engine->set_inputs(inputs);
  free(inputs.data);
}

static void write_outputs(const Engine *engine, const char *path) {
  const Bytes outputs = engine->copy_outputs();
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(outputs.data, 1, outputs.size, file) != outputs.size || fclose(file))
    fail("cannot write %s: %s", path, strerror(errno));
  free(outputs.data);
}

static void check_outputs(const Engine *engine, char *arguments) {
  const double tolerance = strtod(arguments, &arguments);
  const Bytes expected = read_file(arguments + (*arguments == ' ')), actual = engine->copy_outputs();
  const size_t count = expected.size / sizeof(float);
  double error = 0, largest = 1e-30;
  for (size_t i = 0; i < count; i++) {
    const double wanted = ((float *)expected.data)[i];
    if (!(fabs(wanted) < INFINITY)) continue;
    if (actual.size != expected.size) fail("its output has %zu values, not %zu", actual.size / sizeof(float), count);
    const double difference = fabs(((float *)actual.data)[i] - wanted);
    if (!(difference <= error)) error = difference == difference ? difference : INFINITY;
    if (fabs(wanted) > largest) largest = fabs(wanted);
  }
  if (!(error <= tolerance * largest))
    fail("its output is off by %.1e of the largest; at most %.0e is allowed", error / largest, tolerance);
  fprintf(replies, "{\"max_abs_error\": %.6e, \"relative_error\": %.6e}", error, error / largest);
  free(expected.data);
  free(actual.data);
}

static void run_and_print_events(const Engine *engine) {
  engine->run_with_events();
  print_and_clear_events();
}

// Events make long replies, so only the last runs are printed. A tiny model needs the earlier ones to reach its speed.
static int skip_early_profiles(const Engine *engine, int runs) {
  FILE *const kept = replies;
  replies = fopen("/dev/null", "w");
  if (!replies) fail("cannot open /dev/null: %s", strerror(errno));
  for (; runs > MOST_PROFILES; runs--) run_and_print_events(engine);
  fclose(replies);
  replies = kept;
  return runs;
}

static void print_runs(const Engine *engine, int runs, bool with_events) {
  if (engine->vouch_for_times) engine->vouch_for_times();
  if (with_events) runs = skip_early_profiles(engine, runs);
  fputc('[', replies);
  for (int run = 0; run < runs; run++) {
    if (run) fputc(',', replies);
    if (with_events) run_and_print_events(engine);
    else fprintf(replies, "%.6f", engine->run());
  }
  fputc(']', replies);
}

void serve(const Engine *engine, const EngineSetup *setup) {
  open_replies();
  engine->load(setup);
  const int64_t libraries_bytes = memory_use().bytes;
  const double start = now_milliseconds();
  engine->open(setup);
  const double load_ms = now_milliseconds() - start;
  double checked_run_ms = 0;
  char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0; fflush(replies)) {
    line[strcspn(line, "\n")] = '\0';
    char *argument = line;
    const char *command = strsep(&argument, " ");
    if (!strcmp(command, "describe")) {
      engine->print_placement();
    } else if (!strcmp(command, "stages")) {
      engine->print_stages();
    } else if (engine->latest_level && !strcmp(command, "level")) {
      fprintf(replies, "%d", engine->latest_level());
    } else if (!strcmp(command, "costs")) {
      fprintf(replies, "{\"load_ms\": %.3f, \"first_inference_ms\": %.3f, \"peak_memory_bytes\": %lld}", load_ms,
              checked_run_ms, (long long)(memory_use().peak_bytes - libraries_bytes));
    } else if (argument && engine->select && !strcmp(command, "select")) {
      engine->select(argument);
      fprintf(replies, "null");
    } else if (argument && !strcmp(command, "input")) {
      read_inputs(engine, argument);
      fprintf(replies, "null");
    } else if (argument && !strcmp(command, "output")) {
      engine->run();
      write_outputs(engine, argument);
      fprintf(replies, "null");
    } else if (argument && !strcmp(command, "check")) {
      checked_run_ms = engine->run();
      check_outputs(engine, argument);
    } else if (argument && (!strcmp(command, "time") || !strcmp(command, "profile"))) {
      print_runs(engine, parse_count(argument), !strcmp(command, "profile"));
    } else {
      fail("unknown command '%s'", command);
    }
    fputc('\n', replies);
  }
  free(line);
  engine->close();
}
