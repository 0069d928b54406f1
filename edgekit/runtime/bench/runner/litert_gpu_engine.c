// The stock baseline on a GPU: a dense model on LiteRT's own accelerator.
#include <string.h>

#include "clock.h"
#include "captioning.h"
#include "compiled_adapter.h"
#include "compiled_api.h"
#include "compiled_events.h"
#include "compiled_model.h"
#include "compiled_plan.h"
#include "output.h"

static EngineSetup setup;
static void *environment;
static Adapter adapter;
// Once a model has a profiler, every run is slowed by it.
static CompiledModel plain, profiled;
static Bytes inputs, outputs;

static void load_gpu(const EngineSetup *given) {
  if (given->steps || *given->extra) fail("litert-gpu runs a model once, and takes nothing after the precision");
  setup = *given;
  load_compiled_api(setup.library);
  MUST(CreateEnvironment, 0, NULL, &environment);
  watch_plans(environment);
}

static Bytes zeros(size_t size) { return (Bytes){memset(resize(NULL, size), 0, size), size}; }

static void open_gpu(const EngineSetup *) {
  const bool is_compiled = compile_model(&plain, environment, &setup, false);
  adapter = read_adapter(environment);
  if (adapter.api == NO_GPU_API) fail("LiteRT finds no GPU driver that it can use");
  adapter.gpu.precision = setup.fp16 && adapter.has_fp16 ? "fp16" : "fp32";
  if (!is_compiled) fail("LiteRT cannot compile %s for %s", setup.model, adapter.gpu.name);
  if (!plan_uses_gpu()) fail("LiteRT's GPU accelerator takes none of the model's ops");
  inputs = zeros(plain.inputs.total_size);
  outputs = zeros(plain.outputs.total_size);
}

static void close_gpu(void) {
  close_compiled_model(&profiled);
  close_compiled_model(&plain);
  litert.DestroyEnvironment(environment);
}

static void describe(void) {
  fprintf(replies, "{\"plan\": ");
  print_plan();
  fprintf(replies, ", \"verdicts\": []");
  print_gpu(&adapter.gpu, adapter.api == OPENCL_API ? "OpenCL" : "WebGPU");
  fputc('}', replies);
}

static void set_inputs(Bytes given) {
  if (given.size != inputs.size)
    fail("the input is %s than the model's", given.size < inputs.size ? "smaller" : "larger");
  memcpy(inputs.data, given.data, given.size);
}

static Bytes copy_outputs(void) {
  Bytes floats = {0};
  char *next = outputs.data;
  for (size_t i = 0; i < plain.outputs.count; next += plain.outputs.sizes[i++])
    append_floats(&floats, (Bytes){next, plain.outputs.sizes[i]}, plain.outputs.elements[i]);
  return floats;
}

static double run(void) {
  const double start = now_milliseconds();
  run_compiled_model(&plain, inputs.data, outputs.data);
  return now_milliseconds() - start;
}

static void run_with_events(void) {
  // Under a profiler, LiteRT's WebGPU backend refuses to run.
  if (adapter.api != OPENCL_API) return;
  if (!profiled.compiled && !compile_model(&profiled, environment, &setup, true))
    fail("LiteRT cannot compile %s with a profiler", setup.model);
  log_events_of_run(&profiled, inputs.data, outputs.data);
}

static void vouch_for_times(void) { require_precision(&adapter.gpu, setup.fp16 ? "fp16" : "fp32"); }

const Engine litert_gpu_engine = {
    load_gpu,     open_gpu, close_gpu,       describe,     set_inputs,
    copy_outputs, run,      run_with_events, print_stages, .vouch_for_times = vouch_for_times};
