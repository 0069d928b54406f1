// What the delegate library exports: LiteRT's external-delegate entry points, and a way to watch it work.
#pragma once

#include "gpu/about.h"
#include "litert.h"

#ifdef _WIN32
#define EDGEKIT_EXPORT __declspec(dllexport)
#else
#define EDGEKIT_EXPORT __attribute__((visibility("default")))
#endif

// `node` runs in `kernel`, as part of `root`; the two nodes differ where one is fused into the other.
typedef struct {
  int node, root;
  const char *kernel;
  const char *key, *tiling;  // as in a tuning file, or empty; they last only for the call
} EdgekitClaim;

// Nodes go by their index in the subgraph of `context`. Other strings last as long as the library.
typedef struct {
  void *data;
  void (*claimed)(void *data, const LiteContext *context, const EdgekitClaim *claim);
  void (*declined)(void *data, const LiteContext *context, int node, const char *reason);
  // `root` is negative for a time that is no node's (planner/host.h). Leave this null, and no clock is read.
  void (*timed)(void *data, const LiteContext *context, int root, double milliseconds);
} EdgekitObserver;

EDGEKIT_EXPORT LiteDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values,
                                                           size_t count, void (*report_error)(const char *));
EDGEKIT_EXPORT void tflite_plugin_destroy_delegate(LiteDelegate *delegate);

// Not exported. The JNI library uses it, as it cannot pass an error back through a callback.
enum { EDGEKIT_ERROR_BYTES = 1024 };
LiteDelegate *create_delegate(const char *const *keys, const char *const *values, size_t count,
                              char error[EDGEKIT_ERROR_BYTES]);

// Call before the delegate is given to an interpreter.
EDGEKIT_EXPORT void edgekit_observe(LiteDelegate *delegate, EdgekitObserver observer);

// With backend=gpu, once an interpreter has the delegate, just one of these is not null: the device, or why the CPU
// runs.
EDGEKIT_EXPORT const EdgekitGpu *edgekit_gpu(const LiteDelegate *delegate);
EDGEKIT_EXPORT const char *edgekit_gpu_fallback(const LiteDelegate *delegate);
