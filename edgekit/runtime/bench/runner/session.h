// One model in one interpreter: edgekit's delegate if it is loaded, then XNNPACK for the rest.
#pragma once

#include "captioning.h"
#include "trace.h"

enum { MAX_DELEGATE_OPTIONS = 16 };

typedef struct {
  const char *model_path;
  int threads;
  bool fp16;
  int steps;
  const char *option_keys[MAX_DELEGATE_OPTIONS], *option_values[MAX_DELEGATE_OPTIONS];
  size_t option_count;
  Bytes model;  // in place of the path; it must outlast the session
  bool without_delegate, without_xnnpack;
} Setup;

typedef struct {
  const Libraries *libraries;
  LiteModel *model;
  LiteDelegate *edgekit, *xnnpack;
  LiteInterpreter *interpreter;
  LiteSignature *stages[STAGE_COUNT];  // a captioner's
  Trace trace;
} Session;

// The extra arguments are the delegate and its options.
Setup load_setup(const EngineSetup *given, Libraries *libraries);

// A profiled session is a little slower, so totals never come from one.
void open_session(Session *session, const Libraries *libraries, const Setup *setup, bool profiled);
void close_session(Session *session);

// The caller deletes it before the session closes.
LiteSignature *open_signature(const Session *session, const char *name);

// Why edgekit's delegate runs on the CPU, though it was asked for the GPU; or null.
const char *gpu_fallback(const Session *session);
void describe_session(const Session *session);

void write_inputs(const Session *session, Bytes inputs);
Bytes read_outputs(const Session *session);
void copy_inputs(const Session *to, const Session *from);

Captioner as_captioner(Session *session);

// Returns the milliseconds that it took.
double invoke(const Session *session);
