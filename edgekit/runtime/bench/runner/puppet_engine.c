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
  // XNNPACK would keep a copy of the generator's weights.
  Setup setup = file_setup;
  setup.without_xnnpack = true;
  open_session(&file, &libraries, &setup, false);
  measure = open_signature(&file, "complexity");
}

static void set_input(LiteSignature *signature, const char *name, Bytes input) {
  const LiteTensor *tensor = libraries.SignatureRunnerGetInputTensor(signature, name);
  if (!tensor || tensor->bytes != input.size) fail("the model has no input '%s' of %zu bytes", name, input.size);
  memcpy(tensor->data, input.data, input.size);
}

static void call(LiteSignature *signature, const char *name, Bytes input) {
  set_input(signature, name, input);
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

static size_t count_of(const LiteSignature *signature, const char *name) {
  return *(uint32_t *)output_of(signature, name, sizeof(uint32_t));
}

static bool has_signature(const Session *session, const char *name) {
  for (int32_t i = 0; i < libraries.InterpreterGetSignatureCount(session->interpreter); i++)
    if (!strcmp(libraries.InterpreterGetSignatureKey(session->interpreter, i), name)) return true;
  return false;
}

static Bytes generate_whole(LiteSignature *signature, int32_t level) {
  call(signature, "level", (Bytes){&level, sizeof level});
  const size_t size = count_of(signature, "size");
  return copy_bytes((Bytes){output_of(signature, "model", size), size});
}

static void place_piece(const LiteSignature *signature, Bytes model) {
  const uint32_t (*spans)[2] = output_of(signature, "spans", 0);
  const size_t count = libraries.SignatureRunnerGetOutputTensor(signature, "spans")->bytes / sizeof *spans;
  for (size_t i = 0, used = 0; i < count; used += spans[i++][1]) {
    const size_t offset = spans[i][0], length = spans[i][1];
    if (offset > model.size || length > model.size - offset) fail("a piece lies outside the generated model");
    memcpy((char *)model.data + offset, (char *)output_of(signature, "data", used + length) + used, length);
  }
}

static Bytes generate_in_pieces(LiteSignature *signature, int32_t level) {
  Bytes model = {0};
  for (uint32_t piece = 0; !piece || piece < count_of(signature, "pieces"); piece++) {
    set_input(signature, "level", (Bytes){&level, sizeof level});
    call(signature, "piece", (Bytes){&piece, sizeof piece});
    if (!piece) model = (Bytes){calloc(1, count_of(signature, "size")), count_of(signature, "size")};
    if (!model.data) fail("there is no memory for the generated model");
    place_piece(signature, model);
  }
  return model;
}

// In an interpreter of its own, since closing one is the only way to get its memory back.
static void generate(int32_t number) {
  Session generator;
  open_session(&generator, &libraries, &file_setup, false);
  const bool has_pieces = has_signature(&generator, "generate_piece");
  LiteSignature *signature = open_signature(&generator, has_pieces ? "generate_piece" : "generate");
  levels[number - 1].model = (has_pieces ? generate_in_pieces : generate_whole)(signature, number);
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
