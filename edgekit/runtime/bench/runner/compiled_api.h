// LiteRT's `LiteRt*` interface, which is the only way to its GPU accelerator. Every handle is an opaque pointer.
#pragma once

#include "adapters/litert/litert.h"

enum { HARDWARE_CPU = 1, HARDWARE_GPU = 2 };
enum { LOCK_TO_READ = 0, LOCK_TO_WRITE = 1 };

// The rest is only ever passed back, with room to grow between LiteRT's versions.
typedef struct {
  int element;
  uint64_t opaque[32];
} TensorType;

typedef struct {
  int type;
  void *handle;
} EnvironmentValue;

typedef struct {
  const char *name;
  int kind;
  uint64_t start_microseconds, microseconds;
  size_t opaque_memory[6];
  uint64_t index, subgraph;
  int opaque_source;
} ProfilerEvent;

typedef int DelegateFactory(void *runtime, void *environment, void *accelerator, void *options, void **wrapper);

// Functions that return an int give zero on success.
#define COMPILED_FUNCTIONS(X)                                                                                    \
  X(const char *, GetStatusString, int)                                                                          \
  X(int, CreateEnvironment, int option_count, const void *options, void **environment)                           \
  X(void, DestroyEnvironment, void *environment)                                                                 \
  X(int, GetEnvironmentOptions, void *environment, void **options)                                               \
  X(int, GetEnvironmentOptionsValue, void *options, int tag, EnvironmentValue *)                                 \
  X(int, CreateAccelerator, void **accelerator)                                                                  \
  X(int, SetAcceleratorGetName, void *accelerator, int (*)(void *, const char **))                               \
  X(int, SetAcceleratorGetHardwareSupport, void *accelerator, int (*)(void *, int *))                            \
  X(int, SetDelegateFunction, void *accelerator, DelegateFactory *)                                              \
  X(int, RegisterAccelerator, void *environment, void *accelerator, void *data, void (*release)(void *))         \
  X(int, WrapDelegate, LiteDelegate *, void (*release)(void *), void **wrapper)                                  \
  X(int, CreateModelFromFile, void *environment, const char *path, void **model)                                 \
  X(void, DestroyModel, void *model)                                                                             \
  X(int, GetModelSubgraph, void *model, size_t index, void **subgraph)                                           \
  X(int, GetModelSignature, void *model, size_t index, void **signature)                                         \
  X(int, GetSignatureSubgraph, void *signature, void **subgraph)                                                 \
  X(int, GetNumSignatureInputs, void *signature, size_t *)                                                       \
  X(int, GetNumSignatureOutputs, void *signature, size_t *)                                                      \
  X(int, GetSignatureInputTensorByIndex, void *signature, size_t index, void **tensor)                           \
  X(int, GetSignatureOutputTensorByIndex, void *signature, size_t index, void **tensor)                          \
  X(int, GetRankedTensorType, void *tensor, TensorType *)                                                        \
  X(int, CreateOptions, void **options)                                                                          \
  X(void, DestroyOptions, void *options)                                                                         \
  X(int, SetOptionsHardwareAccelerators, void *options, int hardware)                                            \
  X(int, CreateOpaqueOptions, const char *name, void *toml, void (*release)(void *), void **group)               \
  X(int, AddOpaqueOptions, void *options, void *group)                                                           \
  X(int, CreateCompiledModel, void *environment, void *model, void *options, void **compiled)                    \
  X(void, DestroyCompiledModel, void *compiled)                                                                  \
  X(int, GetCompiledModelInputBufferRequirements, void *compiled, size_t signature, size_t index, void **needs)  \
  X(int, GetCompiledModelOutputBufferRequirements, void *compiled, size_t signature, size_t index, void **needs) \
  X(int, RunCompiledModel, void *compiled, size_t signature, size_t, void **inputs, size_t, void **outputs)      \
  X(int, CreateManagedTensorBufferFromRequirements, void *environment, TensorType *, void *needs, void **buffer) \
  X(void, DestroyTensorBuffer, void *buffer)                                                                     \
  X(int, GetTensorBufferPackedSize, void *buffer, size_t *)                                                      \
  X(int, LockTensorBuffer, void *buffer, void **memory, int mode)                                                \
  X(int, UnlockTensorBuffer, void *buffer)                                                                       \
  X(int, CompiledModelGetProfiler, void *compiled, void **profiler)                                              \
  X(int, StartProfiler, void *profiler)                                                                          \
  X(int, StopProfiler, void *profiler)                                                                           \
  X(int, GetNumProfilerEvents, void *profiler, int *)                                                            \
  X(int, GetProfilerEvents, void *profiler, int count, ProfilerEvent *)

typedef struct {
  void *library;
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
  COMPILED_FUNCTIONS(DECLARE)
#undef DECLARE
} CompiledApi;

extern CompiledApi litert;

void load_compiled_api(const char *path);

// Calls a function of `litert`, and fails with its name unless it succeeds.
#define MUST(name, ...) require_success(litert.name(__VA_ARGS__), #name)
void require_success(int status, const char *name);
