#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eviction.h"

enum { LARGEST_BINARY = 1 << 28, FILE_NAME_BYTES = 64 };

typedef struct {
  uint64_t size, checksum;
} Header;

// FNV-1a.
static const uint64_t EMPTY_HASH = 0xcbf29ce484222325;
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
  return hash;
}

static void explain_build(Gpu *gpu, void *program, int status) {
  size_t size = 0;
  gpu->cl.GetProgramBuildInfo(program, gpu->device, CL_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (log) gpu->cl.GetProgramBuildInfo(program, gpu->device, CL_BUILD_LOG, size, log, NULL);
  const char *cause = log ? strstr(log, "error") ?: log : "";
  gpu_fails(gpu, "a kernel failed to build (OpenCL error %d): %.*s", status, (int)strcspn(cause, "\n"), cause);
  free(log);
}

static void *compile(Gpu *gpu, const char *source, const char *flags) {
  int status;
  void *program = gpu->cl.CreateProgramWithSource(gpu->context, 1, &source, NULL, &status);
  if (!gpu_did(gpu, "read the kernels", status)) return NULL;
  if (!(status = gpu->cl.BuildProgram(program, 1, &gpu->device, flags, NULL, NULL))) return program;
  explain_build(gpu, program, status);
  gpu->cl.ReleaseProgram(program);
  return NULL;
}

static void *load(Gpu *gpu, FILE *file, uint64_t key, const char *flags) {
  Header header;
  if (fread(&header, sizeof header, 1, file) != 1 || header.size > LARGEST_BINARY) return NULL;
  const size_t size = header.size;
  void *binary = malloc(size), *program = NULL;
  if (binary && fread(binary, 1, size, file) == size && hash_bytes(key, binary, size) == header.checksum)
    program = gpu->cl.CreateProgramWithBinary(gpu->context, 1, &gpu->device, &size, &binary, NULL, NULL);
  free(binary);
  if (!program || !gpu->cl.BuildProgram(program, 1, &gpu->device, flags, NULL, NULL)) return program;
  gpu->cl.ReleaseProgram(program);
  return NULL;
}

// Through a file of its own, so that no other process sees half of it.
static void write_whole(const char *path, Header header, const void *binary) {
  char draft[PATH_BYTES + 2 * FILE_NAME_BYTES];
  snprintf(draft, sizeof draft, "%s" PROGRAM_DRAFT, path);
  const int descriptor = mkstemp(draft);
  if (descriptor < 0) return;
  const bool is_whole = write(descriptor, &header, sizeof header) == sizeof header &&
                        write(descriptor, binary, header.size) == (ssize_t)header.size;
  if (close(descriptor) || !is_whole || rename(draft, path)) unlink(draft);
}

// Those that the file lies in.
static void make_folders(char *path) {
  for (char *end = path + 1; *end; end++) {
    if (*end != '/') continue;
    *end = '\0';
    mkdir(path, 0700);
    *end = '/';
  }
}

static void save(Gpu *gpu, void *program, uint64_t key, const char *path) {
  size_t size = 0;
  if (gpu->cl.GetProgramInfo(program, CL_BINARY_SIZES, sizeof size, &size, NULL) || size > CACHE_BYTES - sizeof(Header))
    return;
  void *binary = size ? malloc(size) : NULL;
  if (binary && !gpu->cl.GetProgramInfo(program, CL_BINARIES, sizeof binary, &binary, NULL))
    write_whole(path, (Header){size, hash_bytes(key, binary, size)}, binary);
  free(binary);
}

void *build_program(Gpu *gpu, const char *source, const char *folder) {
  char flags[128], path[PATH_BYTES + FILE_NAME_BYTES];
  snprintf(flags, sizeof flags,
           "-cl-mad-enable -cl-single-precision-constant -DHALF_STORAGE=%d -DHALF_ARITHMETIC=%d -DIMAGES=%d",
           gpu->precision != GPU_FP32, gpu->precision == GPU_FP16, gpu->reads_images);
  if (!*folder) return compile(gpu, source, flags);

  const char *parts[] = {gpu->about.name, gpu->about.driver, gpu->version, flags, source};
  uint64_t key = EMPTY_HASH;
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) key = hash_bytes(key, parts[i], strlen(parts[i]) + 1);
  snprintf(path, sizeof path, "%s/" PROGRAM_PREFIX "%016llx" PROGRAM_SUFFIX, folder, (unsigned long long)key);
  FILE *file = fopen(path, "re");
  void *program = file ? load(gpu, file, key, flags) : compile(gpu, source, flags);
  if (file) {
    fclose(file);
    if (!program)
      gpu_fails(gpu, "the cached program %s is damaged; %s", path,
                unlink(path) ? "delete it" : "it has been deleted, and the next start builds it again");
  } else if (program) {
    make_folders(path);
    save(gpu, program, key, path);
  }
  if (program) evict_programs(folder, path);
  return program;
}
