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
#include "serve.h"
#include "values.h"

enum { PRECISION_HIGH = 1, PRECISION_LOW = 2, CHANNEL_LAST = 0, CHANNEL_FIRST = 1, OWN_LAYOUT = -1 };
enum { POWER_NORMAL = 0, POWER_LOW = 2 };
enum { SIGNED = 0, UNSIGNED = 1, REAL = 2 };
enum { MAX_PORTS = 256 };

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
  uint64_t flags;
  int kind;
  uint8_t bits;
  uint64_t opaque[27];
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
  X(int, layout, "_ZNK3MNN6Tensor16getDimensionTypeEv", const Tensor *)                                         \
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
  char name[32];
  bool is_input;
  Tensor *tensor, host;
  // An input as it is given. MNN may keep it in another type, as it does int64 and bool.
  Element element;
  size_t count;
} Port;

typedef struct {
  void *interpreter, *session;
  Port ports[MAX_PORTS];
  int port_count;
} Network;

// A model that runs once is the first.
static Network networks[STAGE_COUNT];
static Port *image;  // a captioner's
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
  // In any other mode, MNN shares work out as if its threads ran on the chip's fastest cores, some faster than others.
  const BackendConfig backend = {.power = setup->on_little_cores ? POWER_LOW : POWER_NORMAL,
                                 .precision = setup->fp16 ? PRECISION_LOW : PRECISION_HIGH};
  network->interpreter = path ? mnn.create(path) : NULL;
  if (!network->interpreter) fail("MNN cannot read %s", path ?: "a model without a name");
  network->session =
      mnn.create_session(network->interpreter, &(ScheduleConfig){.threads = setup->threads, .backend = &backend});
  if (!network->session) fail("MNN cannot prepare %s", path);
}

static Bytes host_bytes(const Port *port) { return (Bytes){port->host.host, (size_t)mnn.size(&port->host)}; }

static Element host_element(const Port *port) {
  static const char *const KINDS[] = {[SIGNED] = "int", [UNSIGNED] = "uint", [REAL] = "float"};
  char name[16];
  snprintf(name, sizeof name, "%s%d", (unsigned)port->host.kind <= REAL ? KINDS[port->host.kind] : "handle",
           port->host.bits);
  return element_named(name);
}

// With no name, it is the model's only input or output. The port has no tensor if the model lacks it.
static Port *add_port(Network *network, const char *name, bool is_input, int layout) {
  if (network->port_count == MAX_PORTS) fail("MNN is measured with at most %d inputs and outputs", MAX_PORTS);
  Port *port = &network->ports[network->port_count++];
  *port = (Port){"", is_input, (is_input ? mnn.input : mnn.output)(network->interpreter, network->session, name)};
  snprintf(port->name, sizeof port->name, "%s", name ?: is_input ? "input" : "output");
  if (port->tensor)
    mnn.make_like(&port->host, port->tensor, layout == OWN_LAYOUT ? mnn.layout(port->tensor) : layout, true);
  return port;
}

static Port *required(Port *port) {
  if (!port->tensor) fail("MNN cannot find the tensor '%s'", port->name);
  return port;
}

// Of a captioner. Only its image changes its layout on the way.
static Port *open_port(Network *network, const char *name, bool is_input) {
  for (Port *port = network->ports; port < network->ports + network->port_count; port++)
    if (!strcmp(port->name, name)) return port;
  return required(add_port(network, name, is_input, strcmp(name, "image") ? CHANNEL_FIRST : CHANNEL_LAST));
}

static Port *given_as_floats(Port *port) {
  port->element = FLOAT32;
  port->count = host_bytes(port).size / sizeof(float);
  return port;
}

static Port *add_numbered_port(int number, bool is_input, int layout) {
  char name[32];
  const char *side = is_input ? "input" : "output";
  if (number) snprintf(name, sizeof name, "%s_%d", side, number);
  return add_port(networks, number ? name : side, is_input, layout);
}

// They are named input, input_1 and so on. MNN's converter drops an input that nothing reads.
static void add_listed_ports(char *inputs, const char *output_count) {
  for (int number = 0; inputs; number++) {
    char *fields = strsep(&inputs, ",");
    const char *type = strsep(&fields, ":"), *count = strsep(&fields, ":");
    if (!count || !output_count) fail("expected each input's TYPE:COUNT, and then the number of outputs");
    Port *port = add_numbered_port(number, true, fields ? CHANNEL_LAST : OWN_LAYOUT);
    port->element = element_named(type);
    port->count = (size_t)strtol(count, NULL, 10);
  }
  for (int number = 0; number < parse_count(output_count); number++)
    required(add_numbered_port(number, false, OWN_LAYOUT));
}

static void open_mnn(const EngineSetup *setup) {
  steps = setup->steps;
  open_network(&networks[ENCODE], setup->model, setup);
  if (steps) {
    image = given_as_floats(open_port(&networks[ENCODE], "image", true));
    open_network(&networks[STEP], setup->extra[0], setup);
  } else if (setup->extra[0]) {
    add_listed_ports(setup->extra[0], setup->extra[1]);
  } else {
    given_as_floats(required(add_port(networks, NULL, true, CHANNEL_LAST)));
    required(add_port(networks, NULL, false, CHANNEL_LAST));
  }
}

static void close_mnn(void) {
  for (Stage stage = 0; stage < STAGE_COUNT; stage++)
    if (networks[stage].interpreter) mnn.destroy(networks[stage].interpreter);
}

static void print_placement(void) { fprintf(replies, "{\"plan\": [], \"verdicts\": []}"); }

static Bytes fetch(Port *port) {
  mnn.copy_to(port->tensor, &port->host);
  return host_bytes(port);
}

static void fill(Port *port, const void *given) {
  const Element kept = host_element(port);
  const Bytes host = host_bytes(port);
  if (host.size != port->count * element_size(kept)) fail("the input's size is not the model's");
  if (kept == port->element) {
    memcpy(host.data, given, host.size);
    return;
  }
  if (kept != INT32 && kept != FLOAT32) fail("MNN takes the tensor '%s' in another type", port->name);
  for (size_t i = 0; i < port->count; i++) {
    const double value = value_at(given, port->element, i);
    if (kept == INT32) ((int32_t *)host.data)[i] = (int32_t)value;
    else ((float *)host.data)[i] = (float)value;
  }
}

static void set_inputs(Bytes inputs) {
  size_t used = 0;
  for (Port *port = networks->ports; port < networks->ports + networks->port_count && port->is_input; port++) {
    const size_t size = port->count * element_size(port->element);
    if (size > inputs.size - used) fail("the input is smaller than the model's");
    if (port->tensor) fill(port, (char *)inputs.data + used);
    used += size;
  }
  if (used < inputs.size) fail("the input is larger than the model's");
}

static Bytes copy_outputs(void) {
  if (steps) return copy_first_probabilities();
  Bytes floats = {0};
  for (Port *port = networks->ports; port < networks->ports + networks->port_count; port++)
    if (!port->is_input) append_floats(&floats, fetch(port), host_element(port));
  return floats;
}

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
    if (port->is_input && port->tensor) mnn.copy_from(port->tensor, &port->host);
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
  if (steps) return caption_image(&captioner, host_bytes(image), steps, is_profiled);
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
