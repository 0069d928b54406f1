#include "compiled_api.h"

#include "libraries.h"
#include "output.h"

CompiledApi litert;

void load_compiled_api(const char *path) {
  litert.library = open_library(path);
#define FIND(result, name, ...) litert.name = find_function(litert.library, path, "LiteRt" #name);
  COMPILED_FUNCTIONS(FIND)
}

void require_success(int status, const char *name) {
  if (status) fail("LiteRt%s failed (%s)", name, litert.GetStatusString(status));
}
