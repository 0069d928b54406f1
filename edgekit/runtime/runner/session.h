// One model in one interpreter: edgekit's delegate if it is loaded, then XNNPACK for the rest.
#pragma once

#include "trace.h"

enum { MAX_DELEGATE_OPTIONS = 16 };

typedef struct {
  const char *model_path;
  int threads;
  const char *option_keys[MAX_DELEGATE_OPTIONS], *option_values[MAX_DELEGATE_OPTIONS];
  size_t option_count;
} Setup;

typedef struct {
  const Libraries *libraries;
  LiteModel *model;
  LiteDelegate *edgekit, *xnnpack;
  LiteInterpreter *interpreter;
  Trace trace;
} Session;

// A profiled session is a little slower, so totals never come from one.
void open_session(Session *session, const Libraries *libraries, const Setup *setup, bool profiled);
void close_session(Session *session);

// The files hold the bytes of every input or output tensor, one after another.
void read_inputs(const Session *session, const char *path);
void write_outputs(const Session *session, const char *path);
void copy_inputs(const Session *to, const Session *from);

// Returns the milliseconds that it took.
double invoke(const Session *session);
