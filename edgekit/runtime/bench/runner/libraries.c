#include "libraries.h"

#include <dlfcn.h>

#include "output.h"

void *open_library(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) fail("cannot load a library: %s", dlerror());
  return library;
}

void *find_function(void *library, const char *path, const char *name) {
  void *function = dlsym(library, name);
  if (!function) fail("%s does not export %s", path, name);
  return function;
}

Libraries load_libraries(const char *litert_path, const char *delegate_path) {
  Libraries libraries = {0};
  void *litert = open_library(litert_path);
#define FIND(result, name, ...) libraries.name = find_function(litert, litert_path, "TfLite" #name);
  LITERT_FUNCTIONS(FIND)
  if (delegate_path) {
    void *delegate = open_library(delegate_path);
    libraries.create_delegate = find_function(delegate, delegate_path, "tflite_plugin_create_delegate");
    libraries.destroy_delegate = find_function(delegate, delegate_path, "tflite_plugin_destroy_delegate");
    libraries.observe = find_function(delegate, delegate_path, "edgekit_observe");
    libraries.gpu = find_function(delegate, delegate_path, "edgekit_gpu");
    libraries.gpu_fallback = find_function(delegate, delegate_path, "edgekit_gpu_fallback");
  }
  return libraries;
}
