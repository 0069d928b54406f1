#include <stdlib.h>
#include <string.h>

#include "chain.h"
#include "output.h"
#include "session.h"

static Libraries libraries;
static Setup setup;
static Session plain, profiled;
static Chain chain;
static Bytes image;  // a captioner's, or the chain's

static void load_litert(const EngineSetup *given) { setup = load_setup(given, &libraries); }

static void open_litert(const EngineSetup *) { open_session(&plain, &libraries, &setup, false); }

static void close_litert(void) {
  close_chain(&chain);
  close_session(&profiled);
  close_session(&plain);
}

static void print_litert_placement(void) { describe_session(&plain); }

static void refuse_fallback(const Session *session) {
  if (gpu_fallback(session)) fail("it fell back to the CPU, as %s", gpu_fallback(session));
}

static void vouch_for_times(void) {
  refuse_fallback(&plain);
  const EdgekitGpu *gpu = plain.edgekit ? libraries.gpu(plain.edgekit) : NULL;
  for (size_t i = 0; gpu && i < setup.option_count; i++)
    if (!strcmp(setup.option_keys[i], "precision")) require_precision(gpu, setup.option_values[i]);
}

static void set_inputs(Bytes inputs) {
  if (!setup.steps && !chain.length) {
    write_inputs(&plain, inputs);
    return;
  }
  free(image.data);
  image = copy_bytes(inputs);
}

static Bytes copy_outputs(void) {
  if (chain.length) return copy_chain_scores(&chain);
  return setup.steps ? copy_first_probabilities() : read_outputs(&plain);
}

static double run_session(Session *session) {
  const Captioner captioner = as_captioner(session);
  return setup.steps ? caption_image(&captioner, image, setup.steps, session == &profiled) : invoke(session);
}

static double run(void) { return chain.length ? run_chain(&chain, image) : run_session(&plain); }

static void run_with_events(void) {
  if (chain.length) fail("selected signatures cannot be profiled");
  if (!profiled.interpreter) open_session(&profiled, &libraries, &setup, true);
  refuse_fallback(&profiled);
  if (!setup.steps) copy_inputs(&profiled, &plain);
  run_session(&profiled);
}

static void select_chain(char *words) {
  close_chain(&chain);
  open_chain(&chain, &plain, words);
}

const Engine litert_engine = {load_litert,  open_litert,  close_litert, print_litert_placement,
                              set_inputs,   copy_outputs, run,          run_with_events,
                              print_stages, select_chain, NULL,         vouch_for_times};
