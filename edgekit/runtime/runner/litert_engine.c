#include <string.h>

#include "output.h"
#include "session.h"

static Libraries libraries;
static Setup setup;
static Session plain, profiled;
static Bytes image;  // a captioner's

static void load_litert(const EngineSetup *given) {
  setup = (Setup){given->model, given->threads, given->fp16, given->steps};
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

static void set_inputs(Bytes inputs) {
  if (setup.steps) image = (Bytes){memcpy(resize(image.data, inputs.size), inputs.data, inputs.size), inputs.size};
  else write_inputs(&plain, inputs);
}

static Bytes copy_outputs(void) { return setup.steps ? copy_first_probabilities() : read_outputs(&plain); }

static double run_session(Session *session) {
  const Captioner captioner = as_captioner(session);
  return setup.steps ? caption_image(&captioner, image, setup.steps, session == &profiled) : invoke(session);
}

static double run(void) { return run_session(&plain); }

static void run_with_events(void) {
  if (!profiled.interpreter) open_session(&profiled, &libraries, &setup, true);
  if (!setup.steps) copy_inputs(&profiled, &plain);
  run_session(&profiled);
}

const Engine litert_engine = {load_litert, open_litert,  close_litert, print_litert_placement,
                              set_inputs,  copy_outputs, run,          run_with_events};
