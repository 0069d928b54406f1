// LiteRT and the delegate, loaded at run time so that one runner works with any build of either.
#pragma once

#include "adapters/litert/plugin.h"

typedef struct LiteModel LiteModel;
typedef struct LiteOptions LiteOptions;
typedef struct LiteInterpreter LiteInterpreter;
typedef struct LiteSignature LiteSignature;

enum { XNNPACK_FORCE_FP16 = 4 };

// Only the first fields are set. The rest leaves room for the struct to grow between LiteRT's versions;
// as it is returned through memory, its true size does not matter.
typedef struct {
  int32_t threads;
  uint32_t runtime_flags, flags;
  uint64_t opaque[30];
} XnnpackOptions;

typedef struct LiteProfiler LiteProfiler;
struct LiteProfiler {
  void *data;
  void (*event)(LiteProfiler *, const char *name, uint64_t status);
  void (*op_event)(LiteProfiler *, const char *name, int64_t op, int64_t subgraph, uint64_t status);
  void (*settings)(LiteProfiler *, const char *name, const void *settings);
  uint32_t (*begin_op)(LiteProfiler *, const char *name, int64_t op, int64_t subgraph);
  void (*end_op)(LiteProfiler *, uint32_t handle);
  void (*timed_op)(LiteProfiler *, const char *name, uint64_t microseconds, int64_t op, int64_t subgraph);
};

#define LITERT_FUNCTIONS(X)                                                                  \
  X(LiteModel *, ModelCreateFromFile, const char *)                                          \
  X(LiteModel *, ModelCreate, const void *, size_t)                                          \
  X(void, ModelDelete, LiteModel *)                                                          \
  X(LiteOptions *, InterpreterOptionsCreate, void)                                           \
  X(void, InterpreterOptionsDelete, LiteOptions *)                                           \
  X(void, InterpreterOptionsSetNumThreads, LiteOptions *, int32_t)                           \
  X(void, InterpreterOptionsAddDelegate, LiteOptions *, LiteDelegate *)                      \
  X(void, InterpreterOptionsSetTelemetryProfiler, LiteOptions *, LiteProfiler *)             \
  X(LiteInterpreter *, InterpreterCreate, const LiteModel *, const LiteOptions *)            \
  X(void, InterpreterDelete, LiteInterpreter *)                                              \
  X(LiteStatus, InterpreterAllocateTensors, LiteInterpreter *)                               \
  X(LiteStatus, InterpreterInvoke, LiteInterpreter *)                                        \
  X(int32_t, InterpreterGetInputTensorCount, const LiteInterpreter *)                        \
  X(int32_t, InterpreterGetOutputTensorCount, const LiteInterpreter *)                       \
  X(LiteTensor *, InterpreterGetInputTensor, const LiteInterpreter *, int32_t)               \
  X(LiteTensor *, InterpreterGetOutputTensor, const LiteInterpreter *, int32_t)              \
  X(LiteSignature *, InterpreterGetSignatureRunner, const LiteInterpreter *, const char *)   \
  X(int32_t, InterpreterGetSignatureCount, const LiteInterpreter *)                          \
  X(const char *, InterpreterGetSignatureKey, const LiteInterpreter *, int32_t)              \
  X(void, SignatureRunnerDelete, LiteSignature *)                                            \
  X(LiteStatus, SignatureRunnerAllocateTensors, LiteSignature *)                             \
  X(LiteStatus, SignatureRunnerInvoke, LiteSignature *)                                      \
  X(LiteTensor *, SignatureRunnerGetInputTensor, LiteSignature *, const char *)              \
  X(const LiteTensor *, SignatureRunnerGetOutputTensor, const LiteSignature *, const char *) \
  X(size_t, SignatureRunnerGetInputCount, const LiteSignature *)                             \
  X(size_t, SignatureRunnerGetOutputCount, const LiteSignature *)                            \
  X(const char *, SignatureRunnerGetInputName, const LiteSignature *, int32_t)               \
  X(const char *, SignatureRunnerGetOutputName, const LiteSignature *, int32_t)              \
  X(XnnpackOptions, XNNPackDelegateOptionsDefault, void)                                     \
  X(LiteDelegate *, XNNPackDelegateCreate, const XnnpackOptions *)                           \
  X(void, XNNPackDelegateDelete, LiteDelegate *)

typedef struct {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
  LITERT_FUNCTIONS(DECLARE)
#undef DECLARE
  // Null when no delegate is loaded.
  typeof(tflite_plugin_create_delegate) *create_delegate;
  typeof(tflite_plugin_destroy_delegate) *destroy_delegate;
  typeof(edgekit_observe) *observe;
  typeof(edgekit_gpu) *gpu;
  typeof(edgekit_gpu_fallback) *gpu_fallback;
} Libraries;

// Both fail with a message, and never return null.
void *open_library(const char *path);
void *find_function(void *library, const char *path, const char *name);

// `delegate_path` may be null.
Libraries load_libraries(const char *litert_path, const char *delegate_path);
