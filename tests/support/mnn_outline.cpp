// The parts of MNN's interface that the runner calls, with a model that doubles four numbers. Built with libc++ under
// Android's namespace, it gives the names and layouts of Android's MNN, which cannot be had here.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

// What a linked C++ library would give.
template class std::basic_string<char>;
void *operator new(size_t size) { return malloc(size); }
void operator delete(void *memory) noexcept { free(memory); }
void operator delete(void *memory, size_t) noexcept { free(memory); }

namespace MNN {
struct Session;

struct BackendConfig {
  int memory, power, precision;
};

struct ScheduleConfig {
  std::vector<std::string> saved;
  int type, threads;
  struct {
    std::vector<std::string> inputs, outputs;
    int mode;
  } path;
  int backup_type;
  BackendConfig *backend;
};

struct Tensor {
  enum DimensionType { TENSORFLOW };
  void *device = nullptr, *device_interface = nullptr;
  float *host;
  unsigned long flags = 0;
  struct {
    enum { INT, UINT, FLOAT } code = FLOAT;
    unsigned char bits = 32;
  } type;
  Tensor(const Tensor *, DimensionType, bool);
  int size() const;
  DimensionType getDimensionType() const;
  bool copyFromHostTensor(const Tensor *);
  bool copyToHostTensor(Tensor *) const;
};

struct OperatorInfo {
  std::string text;
  const std::string &name() const;
};

using Callback = std::function<bool(const std::vector<Tensor *> &, const OperatorInfo *)>;

struct Interpreter {
  Tensor input{nullptr, Tensor::TENSORFLOW, true}, output{nullptr, Tensor::TENSORFLOW, true};
  char settings[64];
  static Interpreter *createFromFile(const char *);
  static void destroy(Interpreter *);
  Session *createSession(const ScheduleConfig &);
  Tensor *getSessionInput(const Session *, const char *);
  Tensor *getSessionOutput(const Session *, const char *);
  int runSession(Session *) const;
  int runSessionWithCallBackInfo(const Session *, const Callback &, const Callback &, bool) const;
};

Tensor::Tensor(const Tensor *, DimensionType, bool) : host(static_cast<float *>(malloc(size()))) {}
int Tensor::size() const { return 4 * sizeof(float); }
Tensor::DimensionType Tensor::getDimensionType() const { return TENSORFLOW; }
bool Tensor::copyFromHostTensor(const Tensor *from) { return memcpy(host, from->host, size()); }
bool Tensor::copyToHostTensor(Tensor *to) const { return memcpy(to->host, host, size()); }
const std::string &OperatorInfo::name() const { return text; }

Interpreter *Interpreter::createFromFile(const char *) { return new Interpreter; }
void Interpreter::destroy(Interpreter *interpreter) {
  free(interpreter->input.host);
  free(interpreter->output.host);
  delete interpreter;
}
Tensor *Interpreter::getSessionInput(const Session *, const char *) { return &input; }
Tensor *Interpreter::getSessionOutput(const Session *, const char *) { return &output; }

Session *Interpreter::createSession(const ScheduleConfig &config) {
  snprintf(settings, sizeof settings, "threads %d, precision %d, power %d, inputs %zu", config.threads,
           config.backend->precision, config.backend->power, config.path.inputs.size());
  return reinterpret_cast<Session *>(this);
}

int Interpreter::runSession(Session *) const {
  for (int i = 0; i < 4; i++) output.host[i] = 2 * input.host[i];
  return 0;
}

// One name is short enough to be kept inside its string, and one is not.
int Interpreter::runSessionWithCallBackInfo(const Session *, const Callback &before, const Callback &after, bool) const {
  for (const char *name : {"short", static_cast<const char *>(settings)}) {
    const OperatorInfo op{name};
    if (!before({}, &op) || !after({}, &op)) return 1;
  }
  return 0;
}
}  // namespace MNN
