// An app in C on LiteRT 2: `compiled_user LITERT EDGEKIT MODEL handle|folder VALUE`. It prints whether edgekit's
// accelerator was used. With `handle` the environment opts in, and with `folder` it finds the app-wide library in VALUE.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "include/edgekit_delegate.h"

typedef struct {
  int tag, padding, type;
  const void *value;
} Option;

#define CALL(name, types, ...) ((int(*) types)dlsym(litert, "LiteRt" #name))(__VA_ARGS__)
#define EDGEKIT(name) ((typeof(edgekit_accelerator_##name) *)dlsym(edgekit, "edgekit_accelerator_" #name))

int main(int, char **argv) {
  void *litert = dlopen(argv[1], RTLD_NOW), *edgekit = dlopen(argv[2], RTLD_NOW);
  if (!litert || !edgekit) return fprintf(stderr, "%s\n", dlerror());
  EdgekitAccelerator *accelerator = EDGEKIT(create)((const char *[]){"claim"}, (const char *[]){"all"}, 1, NULL);
  Option option = {30, 0, 9, accelerator};
  if (!strcmp(argv[4], "folder")) {
    option = (Option){22, 0, 8, argv[5]};
    EDGEKIT(make_default)(accelerator);
  }
  void *environment, *model, *options, *compiled;
  if (CALL(CreateEnvironment, (int, Option *, void **), 1, &option, &environment) ||
      CALL(CreateModelFromFile, (void *, char *, void **), environment, argv[3], &model) ||
      CALL(CreateOptions, (void **), &options) || CALL(SetOptionsHardwareAccelerators, (void *, int), options, 1) ||
      CALL(CreateCompiledModel, (void *, void *, void *, void **), environment, model, options, &compiled))
    return 1;
  fprintf(stdout, "%s\n", EDGEKIT(problem)(accelerator) ?: "used");
  EDGEKIT(destroy)(accelerator);
  CALL(DestroyCompiledModel, (void *), compiled);
  return 0;
}
