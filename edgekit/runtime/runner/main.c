// Runs one model in one engine, and answers each line on stdin with one line of JSON:
//
//   describe      where each node runs
//   input PATH    reads the inputs
//   output PATH   runs once and writes the outputs
//   time N        the milliseconds of each of N runs
//   profile N     the events of each of N runs
//
// Whoever drives it can so interleave several engines, each in a process of its own.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "session.h"

static const char USAGE[] = "usage: edgekit-runner LITERT_LIBRARY MODEL THREADS [DELEGATE_LIBRARY [KEY=VALUE]...]";

static int parse_count(const char *text) {
  char *end;
  const long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > 1000000) fail("expected a count from 1 to 1000000, not '%s'", text);
  return (int)count;
}

static Setup parse_setup(int argc, char **argv) {
  if (argc < 4 || argc > 5 + MAX_DELEGATE_OPTIONS) fail("%s", USAGE);
  Setup setup = {.model_path = argv[2], .threads = parse_count(argv[3])};
  for (int i = 5; i < argc; i++) {
    char *value = argv[i];
    setup.option_keys[setup.option_count] = strsep(&value, "=");
    if (!value) fail("%s", USAGE);
    setup.option_values[setup.option_count++] = value;
  }
  return setup;
}

static void print_times(const Session *session, int runs) {
  putchar('[');
  for (int run = 0; run < runs; run++) printf("%s%.6f", run ? ", " : "", invoke(session));
  putchar(']');
}

static void print_profiles(Session *session, int runs) {
  putchar('[');
  for (int run = 0; run < runs; run++) {
    invoke(session);
    if (run) printf(", ");
    print_and_clear_events(&session->trace);
  }
  putchar(']');
}

int main(int argc, char **argv) {
  const Setup setup = parse_setup(argc, argv);
  const Libraries libraries = load_libraries(argv[1], argc > 4 ? argv[4] : NULL);
  Session plain, profiled = {0};
  open_session(&plain, &libraries, &setup, false);

  char *line = NULL;
  size_t capacity = 0;
  while (getline(&line, &capacity, stdin) > 0) {
    line[strcspn(line, "\n")] = '\0';
    char *argument = line;
    const char *command = strsep(&argument, " ");
    if (!strcmp(command, "describe")) {
      print_placement(&plain.trace);
    } else if (argument && !strcmp(command, "input")) {
      read_inputs(&plain, argument);
      printf("null");
    } else if (argument && !strcmp(command, "output")) {
      invoke(&plain);
      write_outputs(&plain, argument);
      printf("null");
    } else if (argument && !strcmp(command, "time")) {
      print_times(&plain, parse_count(argument));
    } else if (argument && !strcmp(command, "profile")) {
      if (!profiled.interpreter) open_session(&profiled, &libraries, &setup, true);
      copy_inputs(&profiled, &plain);
      print_profiles(&profiled, parse_count(argument));
    } else {
      fail("unknown command '%s'", command);
    }
    putchar('\n');
    fflush(stdout);
  }
  free(line);
  close_session(&profiled);
  close_session(&plain);
  return 0;
}
