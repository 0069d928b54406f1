#include "accelerator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// What follows mirrors litert/c/internal/litert_accelerator_def.h and litert_runtime_context.h, from LiteRT 2.2 on.
enum { ABI_MAJOR = 1, HARDWARE_CPU = 1, HANDLE_OPTION = 30, POINTER_VALUE = 9 };
enum { SUCCESS = 0, INVALID_ARGUMENT = 1, WRONG_VERSION = 8 };

// A new major version moves fields, and a new minor one only adds some at the end.
typedef struct {
  uint16_t size, major, minor, reserved;
} AbiHeader;

typedef struct {
  int type;
  const void *pointer;
} OptionValue;

typedef struct {
  AbiHeader abi;
  void *before_options[12];
  int (*environment_options)(void *environment, void **options);
  int (*option_value)(void *options, int tag, OptionValue *value);
  void *before_wrap[3];
  int (*wrap_delegate)(LiteDelegate *delegate, void (*release)(LiteDelegate *), void **wrapper);
} Runtime;

typedef struct {
  AbiHeader abi;
  int (*name)(const void *accelerator, const char **name);
  int (*version)(const void *accelerator, int version[3]);
  int (*hardware)(const void *accelerator, int *hardware);
  int (*needs_its_hardware)(const void *accelerator, bool *answer);
  int (*make_delegate)(const Runtime *runtime, void *environment, const void *accelerator, void *options,
                       void **wrapper);
  void *metrics[2];
  uint64_t buffer_handlers[17];
} Definition;

static_assert(offsetof(Runtime, wrap_delegate) == 144 && sizeof(Definition) == 200);

struct EdgekitAccelerator {
  Definition definition;  // first, since the accelerator itself is LiteRT's handle
  EdgekitAccelerator *next;
  char **keys, **values;
  size_t count;
  char problem[EDGEKIT_ERROR_BYTES];
};

// LiteRT passes no data of ours back, so the options are found through the environment, among those that are alive.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static EdgekitAccelerator *alive, *app_wide;

// Null for a handle that was destroyed.
static EdgekitAccelerator *accelerator_of(const Runtime *runtime, void *environment) {
  static EdgekitAccelerator without_options;
  void *options;
  OptionValue handle = {0};
  if (runtime->environment_options(environment, &options) || runtime->option_value(options, HANDLE_OPTION, &handle) ||
      handle.type != POINTER_VALUE)
    return app_wide ?: &without_options;
  EdgekitAccelerator *found = alive;
  while (found && found != handle.pointer) found = found->next;
  return found;
}

static int refuse_abi(AbiHeader abi) {
  for (EdgekitAccelerator *each = alive; each; each = each->next)
    snprintf(each->problem, sizeof each->problem,
             "edgekit accelerator: this LiteRT has ABI %d.%d with a table of %d bytes, and edgekit knows ABI %d of "
             "LiteRT 2.2 and later; upgrade edgekit, or run the model without it",
             abi.major, abi.minor, abi.size, ABI_MAJOR);
  return WRONG_VERSION;
}

static int wrap_new_delegate(const Runtime *runtime, EdgekitAccelerator *accelerator, void **wrapper) {
  if (!accelerator) return INVALID_ARGUMENT;
  LiteDelegate *delegate =
      create_delegate((const char *const *)accelerator->keys, (const char *const *)accelerator->values,
                      accelerator->count, accelerator->problem);
  if (!delegate) return INVALID_ARGUMENT;
  const int status = runtime->wrap_delegate(delegate, tflite_plugin_destroy_delegate, wrapper);
  if (status == SUCCESS) *accelerator->problem = '\0';
  else tflite_plugin_destroy_delegate(delegate);
  return status;
}

// LiteRT calls this for each model that it compiles, and owns the delegate from then on.
static int make_delegate(const Runtime *runtime, void *environment, const void *, void *, void **wrapper) {
  pthread_mutex_lock(&lock);
  const int status = runtime->abi.major == ABI_MAJOR && runtime->abi.size >= sizeof *runtime
                         ? wrap_new_delegate(runtime, accelerator_of(runtime, environment), wrapper)
                         : refuse_abi(runtime->abi);
  pthread_mutex_unlock(&lock);
  return status;
}

static int give_name(const void *, const char **name) {
  *name = "edgekit";
  return SUCCESS;
}

static int give_version(const void *, int version[3]) {
  memcpy(version, (int[]){1, 0, 0}, 3 * sizeof *version);
  return SUCCESS;
}

static int give_hardware(const void *, int *hardware) {
  *hardware = HARDWARE_CPU;
  return SUCCESS;
}

// Otherwise LiteRT would also apply the delegate to a model that asks only for an NPU.
static int needs_its_hardware(const void *, bool *answer) {
  *answer = true;
  return SUCCESS;
}

EDGEKIT_EXPORT const Definition LiteRtAcceleratorImpl = {
    {sizeof(Definition), ABI_MAJOR}, give_name, give_version, give_hardware, needs_its_hardware, make_delegate};

static bool copy_options(EdgekitAccelerator *accelerator, const char *const *keys, const char *const *values,
                         size_t count) {
  if (!(accelerator->keys = calloc(2 * count + 1, sizeof(char *)))) return false;
  accelerator->values = accelerator->keys + count;
  accelerator->count = count;
  for (size_t i = 0; i < count; i++)
    if (!(accelerator->keys[i] = strdup(keys[i])) || !(accelerator->values[i] = strdup(values[i]))) return false;
  return true;
}

EdgekitAccelerator *create_accelerator(const char *const *keys, const char *const *values, size_t count,
                                       char error[EDGEKIT_ERROR_BYTES]) {
  // A bad option is refused here, where its message can reach the caller.
  LiteDelegate *trial = create_delegate(keys, values, count, error);
  EdgekitAccelerator *accelerator = trial ? calloc(1, sizeof *accelerator) : NULL;
  tflite_plugin_destroy_delegate(trial);
  if (!accelerator || !copy_options(accelerator, keys, values, count)) {
    edgekit_accelerator_destroy(accelerator);
    return NULL;
  }
  accelerator->definition = LiteRtAcceleratorImpl;
  snprintf(accelerator->problem, sizeof accelerator->problem, "%s",
           "edgekit accelerator: LiteRT has not used it. It needs a model that is compiled for the CPU, and LiteRT 2.3 "
           "or later (2.2 as the app-wide library); a LiteRT with another accelerator ABI ignores it");
  pthread_mutex_lock(&lock);
  accelerator->next = alive;
  alive = accelerator;
  pthread_mutex_unlock(&lock);
  return accelerator;
}

EdgekitAccelerator *edgekit_accelerator_create(const char *const *keys, const char *const *values, size_t count,
                                               void (*report_error)(const char *)) {
  char error[EDGEKIT_ERROR_BYTES];
  EdgekitAccelerator *accelerator = create_accelerator(keys, values, count, error);
  if (!accelerator && report_error) report_error(error);
  return accelerator;
}

void edgekit_accelerator_make_default(EdgekitAccelerator *accelerator) {
  pthread_mutex_lock(&lock);
  app_wide = accelerator;
  pthread_mutex_unlock(&lock);
}

const char *edgekit_accelerator_problem(const EdgekitAccelerator *accelerator) {
  return *accelerator->problem ? accelerator->problem : NULL;
}

void edgekit_accelerator_destroy(EdgekitAccelerator *accelerator) {
  if (!accelerator) return;
  pthread_mutex_lock(&lock);
  EdgekitAccelerator **link = &alive;
  while (*link && *link != accelerator) link = &(*link)->next;
  if (*link) *link = accelerator->next;
  if (app_wide == accelerator) app_wide = NULL;
  pthread_mutex_unlock(&lock);
  for (size_t i = 0; i < 2 * accelerator->count; i++) free(accelerator->keys[i]);
  free(accelerator->keys);
  free(accelerator);
}
