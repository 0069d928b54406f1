// One program for the host, adb's shell and the app. It follows a plan, and starts itself again for each engine.
#include <string.h>

#include "bench/scheduler/scheduler.h"
#include "adapters/litert/plugin.h"
#include "output.h"
#include "serve.h"

static const char USAGE[] =
    "usage: edgekit-runner conduct FOLDER LIBRARY_FOLDER\n"
    "       edgekit-runner litert LIBRARY MODEL THREADS fp32|fp16 [steps=N] [DELEGATE_LIBRARY [KEY=VALUE]...]\n"
    "       edgekit-runner litert LIBRARY MODEL THREADS fp32|fp16 level=N|auto [DELEGATE_LIBRARY [KEY=VALUE]...]\n"
    "       edgekit-runner litert-gpu LIBRARY MODEL THREADS fp32|fp16\n"
    "       edgekit-runner mnn LIBRARY MODEL THREADS fp32|fp16 [cores=little] [steps=N STEP_MODEL]\n"
    "       edgekit-runner mnn LIBRARY MODEL THREADS fp32|fp16 [cores=little] TYPE:COUNT[:image][,...] OUTPUT_COUNT";

static const char *value_of(const char *word, const char *key) {
  return word && !strncmp(word, key, strlen(key)) ? word + strlen(key) : NULL;
}

static const Engine *engine_named(const char *name) {
  if (!strcmp(name, "litert")) return &litert_engine;
  if (!strcmp(name, "litert-gpu")) return &litert_gpu_engine;
  return !strcmp(name, "mnn") ? &mnn_engine : NULL;
}

EDGEKIT_EXPORT int edgekit_runner_main(int argc, char **argv) {
  if (argc == 4 && !strcmp(argv[1], "conduct")) return !run_schedule(argv[2], argv[3], stdout);
  if (argc < 6) fail("%s", USAGE);
  const Engine *engine = engine_named(argv[1]);
  const bool fp16 = !strcmp(argv[5], "fp16");
  if (!engine || (!fp16 && strcmp(argv[5], "fp32"))) fail("%s", USAGE);
  const bool on_little_cores = argv[6] && !strcmp(argv[6], "cores=little");
  char **rest = argv + 6 + on_little_cores;
  const char *steps = value_of(*rest, "steps="), *level = engine == &litert_engine ? value_of(*rest, "level=") : NULL;
  EngineSetup setup = {argv[2], argv[3], parse_count(argv[4]), fp16, on_little_cores, .extra = rest + (steps || level)};
  if (steps) setup.steps = parse_count(steps);
  if (level && strcmp(level, "auto")) setup.level = parse_count(level);
  serve(level ? &puppet_engine : engine, &setup);
  return 0;
}

int main(int argc, char **argv) { return edgekit_runner_main(argc, argv); }
