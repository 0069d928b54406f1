#include "compiled_adapter.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/opencl.h"
#include "compiled_api.h"
#include "output.h"

enum { OPENCL_DEVICE_TAG = 2, WEBGPU_DEVICE_TAG = 8 };
enum { WEBGPU_SUCCESS = 1, DISCRETE_GPU = 1, INTEGRATED_GPU = 2, SHADER_F16 = 11 };

typedef int OpenClQuery(void *device, unsigned property, size_t capacity, void *value, size_t *size);

typedef struct {
  const char *data;
  size_t length;
} WebGpuText;

typedef struct {
  void *extensions;
  WebGpuText vendor, architecture, device, description;
  uint32_t backend, type;
  uint64_t opaque[16];
} WebGpuAdapter;

static _Noreturn void fail_to_identify(void) {
  fail("this build of LiteRT does not tell which GPU it uses, so its times could be a CPU's");
}

static void *find_export(const char *name) {
  void *address = dlsym(litert.library, name);
  if (!address) fail_to_identify();
  return address;
}

// The caller frees the text.
static char *opencl_text(OpenClQuery *query, void *device, unsigned property) {
  size_t size;
  if (query(device, property, 0, NULL, &size)) fail_to_identify();
  char *text = resize(NULL, size + 1);
  if (query(device, property, size, text, NULL)) fail_to_identify();
  text[size] = '\0';
  return text;
}

static Adapter read_opencl(void *device) {
  // LiteRT's own pointer to clGetDeviceInfo, since a device is only valid in the library that it came from.
  OpenClQuery *query = *(OpenClQuery **)find_export("_ZN8ml_drift2cl15clGetDeviceInfoE");
  uint64_t type;
  if (!query || query(device, CL_DEVICE_TYPE, sizeof type, &type, NULL)) fail_to_identify();
  char *name = opencl_text(query, device, CL_DEVICE_NAME), *driver = opencl_text(query, device, CL_DRIVER_VERSION),
       *extensions = opencl_text(query, device, CL_EXTENSIONS);
  Adapter adapter = {OPENCL_API, .gpu.is_software = (type & (CL_CPU | CL_GPU)) != CL_GPU,
                     .has_fp16 = strstr(extensions, "cl_khr_fp16")};
  snprintf(adapter.gpu.name, sizeof adapter.gpu.name, "%s", name);
  snprintf(adapter.gpu.driver, sizeof adapter.gpu.driver, "%s", driver);
  free(name);
  free(driver);
  free(extensions);
  return adapter;
}

static Adapter read_webgpu(void *device) {
  int (*get_adapter)(void *, WebGpuAdapter *) = find_export("wgpuDeviceGetAdapterInfo");
  uint32_t (*has_feature)(void *, int) = find_export("wgpuDeviceHasFeature");
  WebGpuAdapter found = {0};
  if (get_adapter(device, &found) != WEBGPU_SUCCESS) fail_to_identify();
  Adapter adapter = {WEBGPU_API, .gpu.is_software = found.type != DISCRETE_GPU && found.type != INTEGRATED_GPU,
                     .has_fp16 = has_feature(device, SHADER_F16)};
  snprintf(adapter.gpu.name, sizeof adapter.gpu.name, "%.*s", (int)found.device.length, found.device.data);
  snprintf(adapter.gpu.driver, sizeof adapter.gpu.driver, "%.*s", (int)found.description.length,
           found.description.data);
  return adapter;
}

static void *find_device(void *environment, int tag) {
  void *options;
  EnvironmentValue value;
  MUST(GetEnvironmentOptions, environment, &options);
  return litert.GetEnvironmentOptionsValue(options, tag, &value) ? NULL : value.handle;
}

Adapter read_adapter(void *environment) {
  // With WebGPU, LiteRT may open an OpenCL device as well, for sharing buffers. It never does the reverse.
  void *webgpu = find_device(environment, WEBGPU_DEVICE_TAG), *opencl = find_device(environment, OPENCL_DEVICE_TAG);
  Adapter adapter = webgpu ? read_webgpu(webgpu) : opencl ? read_opencl(opencl) : (Adapter){NO_GPU_API};
  adapter.gpu.is_software |= is_software_name(adapter.gpu.name);
  return adapter;
}
