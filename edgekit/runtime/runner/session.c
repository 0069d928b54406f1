#include "session.h"

#include <string.h>

#include "../clock.h"
#include "output.h"

static void fail_with(const char *message) { fail("%s", message); }

void open_session(Session *session, const Libraries *libraries, const Setup *setup, bool profiled) {
  *session = (Session){.libraries = libraries, .model = libraries->ModelCreateFromFile(setup->model_path)};
  if (!session->model) fail("LiteRT cannot read %s", setup->model_path);
  LiteOptions *options = libraries->InterpreterOptionsCreate();
  libraries->InterpreterOptionsSetNumThreads(options, setup->threads);
  if (libraries->create_delegate) {
    session->edgekit =
        libraries->create_delegate(setup->option_keys, setup->option_values, setup->option_count, fail_with);
    libraries->observe(session->edgekit, trace_observer(&session->trace, profiled));
    libraries->InterpreterOptionsAddDelegate(options, session->edgekit);
  }

  // Through this interface XNNPACK is off until it is added, and a baseline without it is far too slow.
  XnnpackOptions xnnpack_options = libraries->XNNPackDelegateOptionsDefault();
  xnnpack_options.threads = setup->threads;
  if (setup->fp16) xnnpack_options.flags |= XNNPACK_FORCE_FP16;
  session->xnnpack = libraries->XNNPackDelegateCreate(&xnnpack_options);
  if (!session->xnnpack) fail("XNNPACK does not support this CPU");
  libraries->InterpreterOptionsAddDelegate(options, session->xnnpack);

  trace_init(&session->trace, session->edgekit);
  libraries->InterpreterOptionsAddDelegate(options, &session->trace.probe);
  if (profiled) libraries->InterpreterOptionsSetTelemetryProfiler(options, &session->trace.profiler);
  session->interpreter = libraries->InterpreterCreate(session->model, options);
  libraries->InterpreterOptionsDelete(options);
  if (!session->interpreter || libraries->InterpreterAllocateTensors(session->interpreter) != LITERT_OK)
    fail("LiteRT cannot prepare %s", setup->model_path);
}

void close_session(Session *session) {
  if (!session->interpreter) return;
  const Libraries *libraries = session->libraries;
  libraries->InterpreterDelete(session->interpreter);
  libraries->XNNPackDelegateDelete(session->xnnpack);
  if (session->edgekit) libraries->destroy_delegate(session->edgekit);
  libraries->ModelDelete(session->model);
  trace_free(&session->trace);
}

void write_inputs(const Session *session, Bytes inputs) {
  size_t used = 0;
  for (int i = 0; i < session->libraries->InterpreterGetInputTensorCount(session->interpreter); i++) {
    const LiteTensor *tensor = session->libraries->InterpreterGetInputTensor(session->interpreter, i);
    if (inputs.size - used < tensor->bytes) fail("the input is smaller than the model's");
    memcpy(tensor->data, (char *)inputs.data + used, tensor->bytes);
    used += tensor->bytes;
  }
  if (used < inputs.size) fail("the input is larger than the model's");
}

Bytes read_outputs(const Session *session) {
  Bytes outputs = {0};
  for (int i = 0; i < session->libraries->InterpreterGetOutputTensorCount(session->interpreter); i++) {
    const LiteTensor *tensor = session->libraries->InterpreterGetOutputTensor(session->interpreter, i);
    outputs.data = resize(outputs.data, outputs.size + tensor->bytes);
    memcpy((char *)outputs.data + outputs.size, tensor->data, tensor->bytes);
    outputs.size += tensor->bytes;
  }
  return outputs;
}

void copy_inputs(const Session *to, const Session *from) {
  const Libraries *libraries = to->libraries;
  for (int i = 0; i < libraries->InterpreterGetInputTensorCount(to->interpreter); i++) {
    const LiteTensor *source = libraries->InterpreterGetInputTensor(from->interpreter, i);
    memcpy(libraries->InterpreterGetInputTensor(to->interpreter, i)->data, source->data, source->bytes);
  }
}

double invoke(const Session *session) {
  const double start = now_milliseconds();
  if (session->libraries->InterpreterInvoke(session->interpreter) != LITERT_OK) fail("the model failed to run");
  return now_milliseconds() - start;
}
