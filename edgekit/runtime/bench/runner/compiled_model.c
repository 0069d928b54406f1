#include "compiled_model.h"

#include <stdlib.h>
#include <string.h>

#include "compiled_api.h"
#include "output.h"

// Asking for fp16 outright breaks on a device without it.
enum { FP16_WHERE_SUPPORTED = 0, ALWAYS_FP32 = 2 };

static void add_option(void *options, const char *group_name, const char *toml) {
  void *group;
  MUST(CreateOpaqueOptions, group_name, copy_bytes((Bytes){(char *)toml, strlen(toml) + 1}).data, free, &group);
  MUST(AddOpaqueOptions, options, group);
}

// LiteRT's benchmark mode stays off: it only adds waits and checks, and reading the outputs waits anyway.
static void *create_options(const EngineSetup *setup, bool profiled) {
  void *options;
  char toml[64];
  MUST(CreateOptions, &options);
  MUST(SetOptionsHardwareAccelerators, options, HARDWARE_GPU | HARDWARE_CPU);
  snprintf(toml, sizeof toml, "precision = %d\n", setup->fp16 ? FP16_WHERE_SUPPORTED : ALWAYS_FP32);
  add_option(options, "gpu_options", toml);
  snprintf(toml, sizeof toml, "num_threads = %d\n", setup->threads);
  add_option(options, "xnnpack", toml);
  if (profiled) add_option(options, "runtime_options_string", "enable_profiling = true\n");
  return options;
}

// LiteRT makes up a signature for a file that has none.
static void *find_main_signature(CompiledModel *model) {
  void *main_subgraph, *signature, *subgraph;
  MUST(GetModelSubgraph, model->model, 0, &main_subgraph);
  for (; !litert.GetModelSignature(model->model, model->signature, &signature); model->signature++) {
    MUST(GetSignatureSubgraph, signature, &subgraph);
    if (subgraph == main_subgraph) return signature;
  }
  fail("the model's main subgraph has no signature");
}

static Buffers create_buffers(const CompiledModel *model, void *environment, void *signature, bool for_inputs) {
  Buffers side = {0};
  if (for_inputs) MUST(GetNumSignatureInputs, signature, &side.count);
  else MUST(GetNumSignatureOutputs, signature, &side.count);
  side.buffers = resize(NULL, side.count * sizeof *side.buffers);
  side.sizes = resize(NULL, side.count * sizeof *side.sizes);
  side.elements = resize(NULL, side.count * sizeof *side.elements);
  for (size_t i = 0; i < side.count; i++) {
    void *tensor, *needs;
    if (for_inputs) {
      MUST(GetSignatureInputTensorByIndex, signature, i, &tensor);
      MUST(GetCompiledModelInputBufferRequirements, model->compiled, model->signature, i, &needs);
    } else {
      MUST(GetSignatureOutputTensorByIndex, signature, i, &tensor);
      MUST(GetCompiledModelOutputBufferRequirements, model->compiled, model->signature, i, &needs);
    }
    TensorType type;
    MUST(GetRankedTensorType, tensor, &type);
    MUST(CreateManagedTensorBufferFromRequirements, environment, &type, needs, &side.buffers[i]);
    MUST(GetTensorBufferPackedSize, side.buffers[i], &side.sizes[i]);
    side.elements[i] = (Element)type.element;
    side.total_size += side.sizes[i];
  }
  return side;
}

static void destroy_buffers(Buffers *side) {
  for (size_t i = 0; i < side->count; i++) litert.DestroyTensorBuffer(side->buffers[i]);
  free(side->buffers);
  free(side->sizes);
  free(side->elements);
}

bool compile_model(CompiledModel *model, void *environment, const EngineSetup *setup, bool profiled) {
  *model = (CompiledModel){.options = create_options(setup, profiled)};
  if (litert.CreateModelFromFile(environment, setup->model, &model->model)) fail("LiteRT cannot read %s", setup->model);
  void *signature = find_main_signature(model);
  if (litert.CreateCompiledModel(environment, model->model, model->options, &model->compiled)) return false;
  model->inputs = create_buffers(model, environment, signature, true);
  model->outputs = create_buffers(model, environment, signature, false);
  return true;
}

void close_compiled_model(CompiledModel *model) {
  if (!model->compiled) return;
  destroy_buffers(&model->inputs);
  destroy_buffers(&model->outputs);
  litert.DestroyCompiledModel(model->compiled);
  litert.DestroyOptions(model->options);
  litert.DestroyModel(model->model);
}

// Locking to read waits for the GPU and downloads. Unlocking after a write uploads.
static void transfer(const Buffers *side, char *tensors, int mode) {
  for (size_t i = 0; i < side->count; tensors += side->sizes[i++]) {
    void *memory;
    MUST(LockTensorBuffer, side->buffers[i], &memory, mode);
    if (mode == LOCK_TO_WRITE) memcpy(memory, tensors, side->sizes[i]);
    else memcpy(tensors, memory, side->sizes[i]);
    MUST(UnlockTensorBuffer, side->buffers[i]);
  }
}

void run_compiled_model(const CompiledModel *model, char *inputs, char *outputs) {
  transfer(&model->inputs, inputs, LOCK_TO_WRITE);
  if (litert.RunCompiledModel(model->compiled, model->signature, model->inputs.count, model->inputs.buffers,
                              model->outputs.count, model->outputs.buffers))
    fail("the model failed to run");
  transfer(&model->outputs, outputs, LOCK_TO_READ);
}
