// MNN through its C++ interface, called by mangled name so that the runner needs no C++ library of its own.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../clock.h"
#include "cxx_library.h"
#include "engine.h"
#include "libraries.h"
#include "output.h"

enum { PRECISION_HIGH = 1, PRECISION_LOW = 2, CHANNEL_LAST = 0 };

typedef struct {
  int memory, power, precision;
  void *shared_context;
} BackendConfig;

// An empty std::vector is three null pointers in either C++ library. Forward type 0 is the CPU.
typedef struct {
  void *save_tensors[3];
  int type, threads;
  void *path_inputs[3], *path_outputs[3];
  int path_mode, path_padding;
  int backup_type;
  const BackendConfig *backend;
} ScheduleConfig;

// MNN::Tensor, which starts with a halide_buffer_t and is well under this size.
typedef struct {
  uint64_t device;
  void *device_interface;
  void *host;
  uint64_t opaque[29];
} Tensor;

#define MNN_FUNCTIONS(X)                                                                                        \
  X(void *, create, "_ZN3MNN11Interpreter14createFromFileEPKc", const char *)                                   \
  X(void, destroy, "_ZN3MNN11Interpreter7destroyEPS0_", void *)                                                 \
  X(void *, create_session, "_ZN3MNN11Interpreter13createSessionERKNS_14ScheduleConfigE", void *,               \
    const ScheduleConfig *)                                                                                     \
  X(Tensor *, input, "_ZN3MNN11Interpreter15getSessionInputEPKNS_7SessionEPKc", void *, void *, const char *)   \
  X(Tensor *, output, "_ZN3MNN11Interpreter16getSessionOutputEPKNS_7SessionEPKc", void *, void *, const char *) \
  X(int, run, "_ZNK3MNN11Interpreter10runSessionEPNS_7SessionE", void *, void *)                                \
  X(void, make_like, "_ZN3MNN6TensorC1EPKS0_NS0_13DimensionTypeEb", Tensor *, const Tensor *, int, bool)        \
  X(int, size, "_ZNK3MNN6Tensor4sizeEv", const Tensor *)                                                        \
  X(bool, copy_from, "_ZN3MNN6Tensor18copyFromHostTensorEPKS0_", Tensor *, const Tensor *)                      \
  X(bool, copy_to, "_ZNK3MNN6Tensor16copyToHostTensorEPS0_", const Tensor *, Tensor *)

#define WITH_CALLBACKS "_ZNK3MNN11Interpreter26runSessionWithCallBackInfoEPKNS_7SessionERK"

// Which of these the library exports tells which C++ library it was built with.
static const struct {
  const char *name;
  CxxLibrary library;
} CALLBACK_RUNS[] = {
    {WITH_CALLBACKS "NSt6__ndk18functionIFbRKNS4_6vectorIPNS_6TensorENS4_9allocatorIS8_EEEEPKNS_12OperatorInfoEEEESK_b",
     LIBCXX},
    {WITH_CALLBACKS "St8functionIFbRKSt6vectorIPNS_6TensorESaIS7_EEPKNS_12OperatorInfoEEESI_b", LIBSTDCXX},
};

static struct {
#define DECLARE(result, name, symbol, ...) result (*name)(__VA_ARGS__);
  MNN_FUNCTIONS(DECLARE)
  int (*run_with_callbacks)(void *, void *, const CxxFunction *before, const CxxFunction *after, bool sync);
  const void *(*op_name)(const void *);
  CxxLibrary library;
} mnn;

static void *interpreter, *session;
static Tensor *input, *output, host_input, host_output;

static void load_mnn(const EngineSetup *setup) {
  const char *path = setup->library;
  // Android's release needs the C++ library beside it, where the linker does not look.
  char companion[4096];
  const char *slash = strrchr(path, '/');
  snprintf(companion, sizeof companion, "%.*slibc++_shared.so", slash ? (int)(slash - path + 1) : 0, path);
  dlopen(companion, RTLD_NOW);

  void *library = open_library(path);
#define FIND(result, name, symbol, ...) mnn.name = find_function(library, path, symbol);
  MNN_FUNCTIONS(FIND)
  // libstdc++'s newer string marks the names of functions that return one.
  mnn.op_name = dlsym(library, "_ZNK3MNN12OperatorInfo4nameB5cxx11Ev");
  if (!mnn.op_name) mnn.op_name = find_function(library, path, "_ZNK3MNN12OperatorInfo4nameEv");
  for (size_t i = 0; i < sizeof CALLBACK_RUNS / sizeof *CALLBACK_RUNS && !mnn.run_with_callbacks; i++) {
    mnn.run_with_callbacks = dlsym(library, CALLBACK_RUNS[i].name);
    mnn.library = CALLBACK_RUNS[i].library;
  }
  if (!mnn.run_with_callbacks) fail("%s was built with a C++ library that edgekit does not know", path);
}

static void open_mnn(const EngineSetup *setup) {
  const BackendConfig backend = {.precision = setup->fp16 ? PRECISION_LOW : PRECISION_HIGH};
  interpreter = mnn.create(setup->model);
  if (!interpreter) fail("MNN cannot read %s", setup->model);
  session = mnn.create_session(interpreter, &(ScheduleConfig){.threads = setup->threads, .backend = &backend});
  if (!session || !(input = mnn.input(interpreter, session, NULL)) ||
      !(output = mnn.output(interpreter, session, NULL)))
    fail("MNN cannot prepare %s", setup->model);
  mnn.make_like(&host_input, input, CHANNEL_LAST, true);
  mnn.make_like(&host_output, output, CHANNEL_LAST, true);
}

static void close_mnn(void) { mnn.destroy(interpreter); }

static void print_placement(void) { fprintf(replies, "{\"plan\": [], \"verdicts\": []}"); }

static void set_inputs(Bytes inputs) {
  if (inputs.size != (size_t)mnn.size(&host_input)) fail("the input's size is not the model's");
  memcpy(host_input.host, inputs.data, inputs.size);
}

static Bytes copy_outputs(void) {
  const size_t size = (size_t)mnn.size(&host_output);
  mnn.copy_to(output, &host_output);
  return (Bytes){memcpy(resize(NULL, size), host_output.host, size), size};
}

static double run(void) {
  mnn.copy_from(input, &host_input);
  const double start = now_milliseconds();
  const int status = mnn.run(interpreter, session);
  if (status) fail("MNN failed with error code %d", status);
  return now_milliseconds() - start;
}

static double op_start;
static int op_count;

static bool before_op(const void *) {
  op_start = now_milliseconds();
  return true;
}

static bool after_op(const void *op) {
  const double milliseconds = now_milliseconds() - op_start;
  print_event(op_count, "mnn", op_count, milliseconds, string_text(mnn.op_name(op), mnn.library));
  op_count++;
  return true;
}

static void run_and_print_events(void) {
  CxxFunction before, after;
  make_function(&before, mnn.library, before_op);
  make_function(&after, mnn.library, after_op);
  mnn.copy_from(input, &host_input);
  op_count = 0;
  fputc('[', replies);
  if (mnn.run_with_callbacks(interpreter, session, &before, &after, false)) fail("MNN cannot time its layers");
  fputc(']', replies);
}

const Engine mnn_engine = {load_mnn,   open_mnn,     close_mnn, print_placement,
                           set_inputs, copy_outputs, run,       run_and_print_events};
