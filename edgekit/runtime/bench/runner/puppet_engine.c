// A Puppet-CNN's file: measures an image, has the file generate that level's model, and keeps it for the next image.
// docs/puppet.md gives the signatures.
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "events.h"
#include "output.h"
#include "session.h"

enum { MAX_LEVELS = 16 };

typedef struct {
  Bytes model;
  Session plain, profiled;
} Level;

typedef struct {
  double complexity_ms, generation_ms, backbone_ms;
} Times;

static Libraries libraries;
static Setup backbone_setup, file_setup;
static Session file;
static LiteSignature *measure;
static Level levels[MAX_LEVELS], *current;
static int forced_level;
static Bytes image;
static Times latest;

static void load_puppet(const EngineSetup *given) {
  backbone_setup = load_setup(given, &libraries);
  // Generating must be exact, whatever the backbone runs in.
  file_setup = (Setup){.model_path = given->model, .threads = given->threads, .without_delegate = true};
  forced_level = given->level;
}

static void open_puppet(const EngineSetup *) {
  open_session(&file, &libraries, &file_setup, false);
  measure = open_signature(&file, "complexity");
}

static void call(LiteSignature *signature, const char *name, Bytes input) {
  const LiteTensor *tensor = libraries.SignatureRunnerGetInputTensor(signature, name);
  if (!tensor || tensor->bytes != input.size) fail("the model has no input '%s' of %zu bytes", name, input.size);
  memcpy(tensor->data, input.data, input.size);
  if (libraries.SignatureRunnerInvoke(signature) != LITERT_OK) fail("the model failed to run");
}

static void *output_of(const LiteSignature *signature, const char *name, size_t size) {
  const LiteTensor *tensor = libraries.SignatureRunnerGetOutputTensor(signature, name);
  if (!tensor || tensor->bytes < size) fail("the model has no output '%s' of %zu bytes", name, size);
  return tensor->data;
}

static void open_backbone(Level *level, bool profiled) {
  Setup setup = backbone_setup;
  setup.model = level->model;
  open_session(profiled ? &level->profiled : &level->plain, &libraries, &setup, profiled);
}

// In an interpreter of its own, since closing one is the only way to get its memory back.
static void generate(int32_t number) {
  Session generator;
  open_session(&generator, &libraries, &file_setup, false);
  LiteSignature *signature = open_signature(&generator, "generate");
  call(signature, "level", (Bytes){&number, sizeof number});
  const size_t size = *(uint32_t *)output_of(signature, "size", sizeof(uint32_t));
  levels[number - 1].model = copy_bytes((Bytes){output_of(signature, "model", size), size});
  libraries.SignatureRunnerDelete(signature);
  close_session(&generator);
  open_backbone(&levels[number - 1], false);
}

static void forget(Level *level) {
  close_session(&level->profiled);
  close_session(&level->plain);
  free(level->model.data);
  *level = (Level){0};
}

static double classify(bool profiled) {
  const double start = now_milliseconds();
  call(measure, "image", image);
  const int32_t number = forced_level ?: *(int32_t *)output_of(measure, "level", sizeof(int32_t));
  if (number < 1 || number > MAX_LEVELS) fail("the level is %d, and the limit is %d", number, MAX_LEVELS);
  const double chosen = now_milliseconds();
  if (profiled) add_event("complexity", -1, "", chosen - start);
  current = &levels[number - 1];
  if (!current->model.data) generate(number);
  if (profiled && !current->profiled.interpreter) open_backbone(current, true);
  const double ready = now_milliseconds();
  write_inputs(profiled ? &current->profiled : &current->plain, image);
  invoke(profiled ? &current->profiled : &current->plain);
  const double end = now_milliseconds();
  latest = (Times){chosen - start, ready - chosen, end - ready};
  return end - start;
}

static double run(void) { return classify(false); }
static void run_with_events(void) { classify(true); }

static Level *latest_level(void) {
  if (!current) fail("no level has run yet");
  return current;
}

static void print_times(const char *name) {
  fprintf(replies, "\"%s\": {\"complexity_ms\": %.6f, \"generation_ms\": %.6f, \"backbone_ms\": %.6f}", name,
          latest.complexity_ms, latest.generation_ms, latest.backbone_ms);
}

static void print_puppet_stages(void) {
  fputc('{', replies);
  print_times("cached");
  forget(latest_level());
  fputc(',', replies);
  run();
  print_times("first");
  fputc('}', replies);
}

static int level_number(void) { return (int)(latest_level() - levels) + 1; }
static void print_puppet_placement(void) { describe_session(&latest_level()->plain); }
static Bytes copy_outputs(void) { return read_outputs(&latest_level()->plain); }

static void set_inputs(Bytes inputs) {
  free(image.data);
  image = copy_bytes(inputs);
}

static void close_puppet(void) {
  for (Level *level = levels; level < levels + MAX_LEVELS; level++) forget(level);
  libraries.SignatureRunnerDelete(measure);
  close_session(&file);
}

const Engine puppet_engine = {
    load_puppet,  open_puppet, close_puppet,    print_puppet_placement, set_inputs,
    copy_outputs, run,         run_with_events, print_puppet_stages,    .latest_level = level_number};
