// The input is laid over a sound file of the GPU's program cache. The driver must never be given a damaged binary.
#include <glob.h>
#include <unistd.h>

#include "gpu/program.h"
#include "harness.h"

static char BINARY[] = "a driver's binary";

static void *from_source(void *, uint32_t, const char *const *, const size_t *, int *status) {
  *status = 0;
  return BINARY;
}

static void *from_binary(void *, uint32_t, void *const *, const size_t *size, void *const *binary, int *, int *) {
  REQUIRE(*size == sizeof BINARY && !memcmp(*binary, BINARY, *size));
  return BINARY;
}

static int build(void *, uint32_t, void *const *, const char *, void *, void *) { return 0; }

static int describe(void *, uint32_t property, size_t, void *value, size_t *) {
  if (property == CL_BINARY_SIZES) *(size_t *)value = sizeof BINARY;
  else memcpy(*(void **)value, BINARY, sizeof BINARY);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Gpu gpu = {{.CreateProgramWithSource = from_source,
              .CreateProgramWithBinary = from_binary,
              .BuildProgram = build,
              .GetProgramInfo = describe}};
  glob_t found;
  REQUIRE(build_program(&gpu, "source", "cache") && !glob("cache/*", 0, NULL, &found) && found.gl_pathc == 1);
  const char *path = found.gl_pathv[0];
  uint8_t content[256] = {0};
  FILE *file = fopen(path, "rb");
  REQUIRE(file && fread(content, 1, sizeof content, file) > sizeof BINARY && !fclose(file));
  if (size > sizeof content) size = sizeof content;
  for (size_t i = 0; i < size; i++) content[i] ^= data[i];
  write_file(path, content, size);

  const bool is_loaded = build_program(&gpu, "source", "cache");
  const bool was_kept = !unlink(path);
  REQUIRE(is_loaded == was_kept && is_loaded == !*gpu.failure);
  globfree(&found);
  return 0;
}
