#include <string.h>

#include "output.h"
#include "session.h"

static Libraries libraries;
static Setup setup;
static Session plain, profiled;

static void load_litert(const EngineSetup *given) {
  setup = (Setup){given->model, given->threads, given->fp16};
  const char *delegate_path = given->extra[0];
  for (char **option = given->extra + 1; delegate_path && *option; option++) {
    char *value = *option;
    if (setup.option_count == MAX_DELEGATE_OPTIONS) fail("too many options for the delegate");
    setup.option_keys[setup.option_count] = strsep(&value, "=");
    if (!value) fail("expected KEY=VALUE, not '%s'", *option);
    setup.option_values[setup.option_count++] = value;
  }
  libraries = load_libraries(given->library, delegate_path);
}

static void open_litert(const EngineSetup *) { open_session(&plain, &libraries, &setup, false); }

static void close_litert(void) {
  close_session(&profiled);
  close_session(&plain);
}

static void print_litert_placement(void) { print_placement(&plain.trace); }
static void set_inputs(Bytes inputs) { write_inputs(&plain, inputs); }
static Bytes copy_outputs(void) { return read_outputs(&plain); }
static double run(void) { return invoke(&plain); }

static void run_and_print_events(void) {
  if (!profiled.interpreter) open_session(&profiled, &libraries, &setup, true);
  copy_inputs(&profiled, &plain);
  invoke(&profiled);
  print_and_clear_events(&profiled.trace);
}

const Engine litert_engine = {load_litert, open_litert,  close_litert, print_litert_placement,
                              set_inputs,  copy_outputs, run,          run_and_print_events};
