// One model in one runtime, as the line protocol sees it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  void *data;
  size_t size;
} Bytes;

typedef struct {
  const char *library, *model;
  int threads;
  bool fp16;
  bool on_little_cores;
  int steps;     // of a captioner; zero for a model that runs once
  int level;     // of a Puppet-CNN; zero lets each image choose
  char **extra;  // the remaining arguments, up to a null
} EngineSetup;

// A process holds one engine, so its state is its own business.
typedef struct {
  // The libraries, and then the model. Only the second counts towards load time and memory.
  void (*load)(const EngineSetup *setup);
  void (*open)(const EngineSetup *setup);
  void (*close)(void);
  void (*print_placement)(void);
  // Tensors go end to end, channel-last. Inputs have their own types, and outputs are float32 values of any type.
  // The caller frees the outputs.
  void (*set_inputs)(Bytes inputs);
  Bytes (*copy_outputs)(void);
  // Returns the milliseconds that it took.
  double (*run)(void);
  // Fills the log of events.h.
  void (*run_with_events)(void);
  void (*print_stages)(void);
  // Null in a runtime that has no signatures. See chain.h.
  void (*select)(char *words);
  // Null but for a Puppet-CNN.
  int (*latest_level)(void);
  // Fails if times would not be what the engine's name says. May be null.
  void (*vouch_for_times)(void);
} Engine;

extern const Engine litert_engine, litert_gpu_engine, mnn_engine, puppet_engine;
