// Passes calls on to the system's OpenCL, and hands them out as a Pixel's library does. Variables change what it says:
//
//   SHIM_LOG        a file for the flags, the source and a line for each copy and launch
//   SHIM_FP16       claim cl_khr_fp16
//   SHIM_MEMORY     the device's bytes
//   SHIM_ITEMS      the most in a compiled kernel's work-group
//   SHIM_NAME       the device's
//   SHIM_DRIVER     its version
//   SHIM_NO_IMAGES  a program that reads images fails to build
//   SHIM_FAULTY     every kernel fails while it runs
//   SHIM_EXHAUSTED  every launch fails to allocate
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *real;
#define REAL(result, name, ...) ((result(*)())dlsym(real, name))(__VA_ARGS__)

static void note(const char *text) {
  FILE *log = fopen(getenv("SHIM_LOG") ?: "/dev/null", "a");
  fprintf(log, "%s\n", text);
  fclose(log);
}

static int device_info(void *device, unsigned property, size_t size, void *value, size_t *used) {
  const int status = REAL(int, "clGetDeviceInfo", device, property, size, value, used);
  if (property == 0x1030 && getenv("SHIM_FP16")) strcat(value, " cl_khr_fp16");
  if (property == 0x101f && getenv("SHIM_MEMORY")) *(uint64_t *)value = atol(getenv("SHIM_MEMORY"));
  if (property == 0x102b && getenv("SHIM_NAME")) strcpy(value, getenv("SHIM_NAME"));
  if (property == 0x102d && getenv("SHIM_DRIVER")) strcpy(value, getenv("SHIM_DRIVER"));
  return status;
}

static int kernel_info(void *kernel, void *device, unsigned property, size_t size, size_t *value, size_t *used) {
  const int status = REAL(int, "clGetKernelWorkGroupInfo", kernel, device, property, size, value, used);
  if (getenv("SHIM_ITEMS")) *value = atol(getenv("SHIM_ITEMS"));
  return status;
}

static int event_info(void *event, unsigned property, size_t size, int *value, size_t *used) {
  const int status = REAL(int, "clGetEventInfo", event, property, size, value, used);
  if (getenv("SHIM_FAULTY")) *value = -14;
  return status;
}

static void *from_source(void *context, unsigned count, const char **texts, size_t *sizes, int *status) {
  note(texts[0]);
  return REAL(void *, "clCreateProgramWithSource", context, count, texts, sizes, status);
}

static int build(void *program, unsigned count, void *devices, const char *flags, void *notify, void *data) {
  note(flags);
  if (getenv("SHIM_NO_IMAGES") && strstr(flags, "-DIMAGES=1")) return -11;
  return REAL(int, "clBuildProgram", program, count, devices, flags, notify, data);
}

#define COPY(name, function)                                                                                       \
  static int name(void *queue, void *buffer, unsigned blocks, size_t at, size_t size, void *data, unsigned count,  \
                  void *events, void *event) {                                                                     \
    note("// " #name);                                                                                             \
    return REAL(int, function, queue, buffer, blocks, at, size, data, count, events, event);                       \
  }
COPY(upload, "clEnqueueWriteBuffer")
COPY(download, "clEnqueueReadBuffer")

static int launch(void *queue, void *kernel, unsigned axes, void *offset, size_t *items, size_t *group, unsigned count,
                  void *events, void *event) {
  char line[64];
  snprintf(line, sizeof line, "// launch of %zu", group[0] * group[1]);
  note(line);
  if (getenv("SHIM_EXHAUSTED")) return -4;
  return REAL(int, "clEnqueueNDRangeKernel", queue, kernel, axes, offset, items, group, count, events, event);
}

void enableOpenCL(void) { real = dlopen("libOpenCL.so.1", RTLD_NOW); }

void *loadOpenCLPointer(const char *name) {
#define OWN(function, own) \
  if (!strcmp(name, function)) return own
  OWN("clGetDeviceInfo", device_info);
  OWN("clGetKernelWorkGroupInfo", kernel_info);
  OWN("clCreateProgramWithSource", from_source);
  OWN("clGetEventInfo", event_info);
  OWN("clBuildProgram", build);
  OWN("clEnqueueWriteBuffer", upload);
  OWN("clEnqueueReadBuffer", download);
  OWN("clEnqueueNDRangeKernel", launch);
  return real ? dlsym(real, name) : NULL;
}
