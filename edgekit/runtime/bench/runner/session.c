#include "session.h"

#include <string.h>

#include "clock.h"
#include "output.h"
#include "values.h"

static void fail_with(const char *message) { fail("%s", message); }

Setup load_setup(const EngineSetup *given, Libraries *libraries) {
  Setup setup = {given->model, given->threads, given->fp16, given->steps};
  const char *delegate_path = given->extra[0];
  for (char **option = given->extra + 1; delegate_path && *option; option++) {
    char *value = *option;
    if (setup.option_count == MAX_DELEGATE_OPTIONS) fail("too many options for the delegate");
    setup.option_keys[setup.option_count] = strsep(&value, "=");
    if (!value) fail("expected KEY=VALUE, not '%s'", *option);
    setup.option_values[setup.option_count++] = value;
  }
  *libraries = load_libraries(given->library, delegate_path);
  return setup;
}

void open_session(Session *session, const Libraries *libraries, const Setup *setup, bool profiled) {
  *session = (Session){.libraries = libraries};
  session->model = setup->model.data ? libraries->ModelCreate(setup->model.data, setup->model.size)
                                     : libraries->ModelCreateFromFile(setup->model_path);
  if (!session->model) fail("LiteRT cannot read %s", setup->model_path);
  LiteOptions *options = libraries->InterpreterOptionsCreate();
  libraries->InterpreterOptionsSetNumThreads(options, setup->threads);
  if (libraries->create_delegate && !setup->without_delegate) {
    session->edgekit =
        libraries->create_delegate(setup->option_keys, setup->option_values, setup->option_count, fail_with);
    libraries->observe(session->edgekit, trace_observer(&session->trace, profiled));
    // The delegate reports on a subgraph only when that is allocated, so the probe numbers them first.
    libraries->InterpreterOptionsAddDelegate(options, &session->trace.probe);
    libraries->InterpreterOptionsAddDelegate(options, session->edgekit);
  }

  // Through this interface XNNPACK is off until it is added, and a baseline without it is far too slow.
  XnnpackOptions xnnpack_options = libraries->XNNPackDelegateOptionsDefault();
  xnnpack_options.threads = setup->threads;
  if (setup->fp16) xnnpack_options.flags |= XNNPACK_FORCE_FP16;
  session->xnnpack = libraries->XNNPackDelegateCreate(&xnnpack_options);
  if (!session->xnnpack) fail("XNNPACK does not support this CPU");
  if (!setup->without_xnnpack) libraries->InterpreterOptionsAddDelegate(options, session->xnnpack);

  trace_init(&session->trace, session->edgekit);
  libraries->InterpreterOptionsAddDelegate(options, &session->trace.probe);
  if (profiled) libraries->InterpreterOptionsSetTelemetryProfiler(options, &session->trace.profiler);
  session->interpreter = libraries->InterpreterCreate(session->model, options);
  libraries->InterpreterOptionsDelete(options);
  if (!session->interpreter || libraries->InterpreterAllocateTensors(session->interpreter) != LITERT_OK)
    fail("LiteRT cannot prepare %s", setup->model_path);
  for (Stage stage = 0; stage < STAGE_COUNT && setup->steps; stage++)
    session->stages[stage] = open_signature(session, stage == ENCODE ? "encode" : "step");
}

LiteSignature *open_signature(const Session *session, const char *name) {
  LiteSignature *signature = session->libraries->InterpreterGetSignatureRunner(session->interpreter, name);
  if (!signature || session->libraries->SignatureRunnerAllocateTensors(signature) != LITERT_OK)
    fail("LiteRT cannot prepare the signature '%s'", name);
  return signature;
}

void close_session(Session *session) {
  if (!session->interpreter) return;
  const Libraries *libraries = session->libraries;
  for (Stage stage = 0; stage < STAGE_COUNT; stage++)
    if (session->stages[stage]) libraries->SignatureRunnerDelete(session->stages[stage]);
  libraries->InterpreterDelete(session->interpreter);
  libraries->XNNPackDelegateDelete(session->xnnpack);
  if (session->edgekit) libraries->destroy_delegate(session->edgekit);
  libraries->ModelDelete(session->model);
  trace_free(&session->trace);
}

const char *gpu_fallback(const Session *session) {
  return session->edgekit ? session->libraries->gpu_fallback(session->edgekit) : NULL;
}

// The delegate chooses a signature's kernels only when that is allocated. One that cannot be, such as a
// signature that saves weights through a Flex op, does not keep the main graph from running.
static void allocate_signatures(const Session *session) {
  const Libraries *libraries = session->libraries;
  for (int32_t i = 0; i < libraries->InterpreterGetSignatureCount(session->interpreter); i++) {
    const char *name = libraries->InterpreterGetSignatureKey(session->interpreter, i);
    LiteSignature *signature = libraries->InterpreterGetSignatureRunner(session->interpreter, name);
    if (!signature) continue;
    libraries->SignatureRunnerAllocateTensors(signature);
    libraries->SignatureRunnerDelete(signature);
  }
}

void describe_session(const Session *session) {
  if (session->edgekit) allocate_signatures(session);
  fputc('{', replies);
  print_placement(&session->trace);
  const EdgekitGpu *gpu = session->edgekit ? session->libraries->gpu(session->edgekit) : NULL;
  if (gpu) print_gpu(gpu, "OpenCL");
  if (gpu_fallback(session)) {
    fprintf(replies, ", \"gpu_fallback\": ");
    print_json_string(gpu_fallback(session));
  }
  fputc('}', replies);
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
    append_floats(&outputs, (Bytes){tensor->data, tensor->bytes}, (Element)tensor->type);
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

static const LiteTensor *stage_input(const Session *session, Stage stage, const char *name) {
  const LiteTensor *tensor = session->libraries->SignatureRunnerGetInputTensor(session->stages[stage], name);
  if (!tensor) fail("the model has no input '%s'", name);
  return tensor;
}

static size_t input_size(void *session, Stage stage, const char *name) {
  return stage_input(session, stage, name)->bytes;
}

static void write_input(void *session, Stage stage, const char *name, const void *data) {
  const LiteTensor *tensor = stage_input(session, stage, name);
  memcpy(tensor->data, data, tensor->bytes);
}

static void invoke_stage(void *model, Stage stage) {
  const Session *session = model;
  if (session->libraries->SignatureRunnerInvoke(session->stages[stage]) != LITERT_OK) fail("the model failed to run");
}

static Bytes read_output(void *model, Stage stage, const char *name) {
  const Session *session = model;
  const LiteTensor *tensor = session->libraries->SignatureRunnerGetOutputTensor(session->stages[stage], name);
  if (!tensor) fail("the model has no output '%s'", name);
  return (Bytes){tensor->data, tensor->bytes};
}

Captioner as_captioner(Session *session) {
  return (Captioner){session, input_size, write_input, invoke_stage, read_output};
}

double invoke(const Session *session) {
  const double start = now_milliseconds();
  if (session->libraries->InterpreterInvoke(session->interpreter) != LITERT_OK) fail("the model failed to run");
  return now_milliseconds() - start;
}
