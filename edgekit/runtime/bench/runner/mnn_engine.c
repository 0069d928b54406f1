// MNN through its C++ interface, called by mangled name so that the runner needs no C++ library of its own.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "captioning.h"
#include "cxx_library.h"
#include "events.h"
#include "libraries.h"
#include "output.h"

enum { PRECISION_HIGH = 1, PRECISION_LOW = 2, CHANNEL_LAST = 0, CHANNEL_FIRST = 1, MAX_PORTS = 8 };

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

// An input or an output, and its copy in plain memory.
typedef struct {
  const char *name;
  bool is_input;
  Tensor *tensor, host;
} Port;

typedef struct {
  void *interpreter, *session;
  Port ports[MAX_PORTS];
  int port_count;
} Network;

// A model that runs once is the first.
static Network networks[STAGE_COUNT];
static Port *input, *output;
static int steps;
static bool is_profiled;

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

static void open_network(Network *network, const char *path, const EngineSetup *setup) {
  const BackendConfig backend = {.precision = setup->fp16 ? PRECISION_LOW : PRECISION_HIGH};
  network->interpreter = path ? mnn.create(path) : NULL;
  if (!network->interpreter) fail("MNN cannot read %s", path ?: "a model without a name");
  network->session =
      mnn.create_session(network->interpreter, &(ScheduleConfig){.threads = setup->threads, .backend = &backend});
  if (!network->session) fail("MNN cannot prepare %s", path);
}

// With no name, it is the model's only input or output. Only an image changes its layout on the way.
static Port *open_port(Network *network, const char *name, bool is_input) {
  for (Port *port = network->ports; port < network->ports + network->port_count && name; port++)
    if (port->name && !strcmp(port->name, name)) return port;
  Port *port = &network->ports[network->port_count++];
  *port = (Port){name, is_input, (is_input ? mnn.input : mnn.output)(network->interpreter, network->session, name)};
  if (!port->tensor) fail("MNN cannot find the tensor '%s'", name ?: is_input ? "input" : "output");
  mnn.make_like(&port->host, port->tensor, !name || !strcmp(name, "image") ? CHANNEL_LAST : CHANNEL_FIRST, true);
  return port;
}

static void open_mnn(const EngineSetup *setup) {
  steps = setup->steps;
  open_network(&networks[ENCODE], setup->model, setup);
  input = open_port(&networks[ENCODE], steps ? "image" : NULL, true);
  if (steps) open_network(&networks[STEP], setup->extra[0], setup);
  else output = open_port(networks, NULL, false);
}

static void close_mnn(void) {
  for (Stage stage = 0; stage < STAGE_COUNT; stage++)
    if (networks[stage].interpreter) mnn.destroy(networks[stage].interpreter);
}

static void print_placement(void) { fprintf(replies, "{\"plan\": [], \"verdicts\": []}"); }

static Bytes host_bytes(const Port *port) { return (Bytes){port->host.host, (size_t)mnn.size(&port->host)}; }

static Bytes fetch(Port *port) {
  mnn.copy_to(port->tensor, &port->host);
  return host_bytes(port);
}

static void set_inputs(Bytes inputs) {
  if (inputs.size != host_bytes(input).size) fail("the input's size is not the model's");
  memcpy(input->host.host, inputs.data, inputs.size);
}

static Bytes copy_outputs(void) { return steps ? copy_first_probabilities() : copy_bytes(fetch(output)); }

static double op_start;

static bool before_op(const void *) {
  op_start = now_milliseconds();
  return true;
}

static bool after_op(const void *op) {
  const double milliseconds = now_milliseconds() - op_start;
  add_event("mnn", events_place(), string_text(mnn.op_name(op), mnn.library), milliseconds);
  return true;
}

static void invoke_stage(Stage stage) {
  const Network *network = &networks[stage];
  CxxFunction before, after;
  make_function(&before, mnn.library, before_op);
  make_function(&after, mnn.library, after_op);
  const int status = is_profiled
                         ? mnn.run_with_callbacks(network->interpreter, network->session, &before, &after, false)
                         : mnn.run(network->interpreter, network->session);
  if (status) fail("MNN failed with error code %d", status);
}

static size_t input_size(void *, Stage stage, const char *name) {
  return host_bytes(open_port(&networks[stage], name, true)).size;
}

static void write_input(void *, Stage stage, const char *name, const void *data) {
  Port *port = open_port(&networks[stage], name, true);
  if (data != port->host.host) memcpy(port->host.host, data, host_bytes(port).size);
}

// A session reuses its inputs' memory while it runs, so even those that have not changed are sent again.
static void send_inputs(const Network *network) {
  for (const Port *port = network->ports; port < network->ports + network->port_count; port++)
    if (port->is_input) mnn.copy_from(port->tensor, &port->host);
}

static void send_and_invoke(void *, Stage stage) {
  send_inputs(&networks[stage]);
  invoke_stage(stage);
}

static Bytes read_output(void *, Stage stage, const char *name) {
  return fetch(open_port(&networks[stage], name, false));
}

static double run(void) {
  static const Captioner captioner = {NULL, input_size, write_input, send_and_invoke, read_output};
  if (steps) return caption_image(&captioner, host_bytes(input), steps, is_profiled);
  send_inputs(&networks[ENCODE]);
  const double start = now_milliseconds();
  invoke_stage(ENCODE);
  return now_milliseconds() - start;
}

static void run_with_events(void) {
  is_profiled = true;
  run();
  is_profiled = false;
}

const Engine mnn_engine = {load_mnn,     open_mnn, close_mnn,       print_placement, set_inputs,
                           copy_outputs, run,      run_with_events, print_stages};
