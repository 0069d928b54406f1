// The main subgraph of a model, compiled for LiteRT's GPU accelerator, with the CPU for the ops that it refuses.
#pragma once

#include "values.h"

// The inputs or the outputs, in the memory that LiteRT asks for.
typedef struct {
  void **buffers;
  size_t *sizes;
  Element *elements;
  size_t count, total_size;
} Buffers;

typedef struct {
  void *model, *options, *compiled;
  size_t signature;
  Buffers inputs, outputs;
} CompiledModel;

// Returns false if LiteRT reads the file but cannot compile it.
bool compile_model(CompiledModel *model, void *environment, const EngineSetup *setup, bool profiled);
void close_compiled_model(CompiledModel *model);

// Uploads the inputs, runs, and waits until the outputs are downloaded. Tensors lie end to end.
void run_compiled_model(const CompiledModel *model, char *inputs, char *outputs);
