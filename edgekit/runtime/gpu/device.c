#include "device.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLATFORMS = 16, MOST_AXES = 16, EXTENSION_BYTES = 1 << 14, LARGEST_WORK_GROUP = 256 };

bool gpu_fails(Gpu *gpu, const char *format, ...) {
  if (*gpu->failure) return false;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(gpu->failure, sizeof gpu->failure, format, arguments);
  va_end(arguments);
  return false;
}

bool gpu_did(Gpu *gpu, const char *action, int status) {
  const bool is_memory = status <= CL_ALLOCATION_FAILURE && status >= CL_OUT_OF_HOST_MEMORY;
  return !status || gpu_fails(gpu, "%s %s (OpenCL error %d)",
                              is_memory ? "the GPU has too little memory to" : "the driver cannot", action, status);
}

static bool find_device(Gpu *gpu) {
  void *platforms[MOST_PLATFORMS];
  uint32_t count = 0;
  if (gpu->cl.GetPlatformIDs(MOST_PLATFORMS, platforms, &count)) count = 0;
  const uint64_t types[] = {CL_GPU, CL_ANY_DEVICE};
  for (int choice = 0; choice < 2; choice++)
    for (uint32_t i = 0; i < count && i < MOST_PLATFORMS; i++)
      if (!gpu->cl.GetDeviceIDs(platforms[i], types[choice], 1, &gpu->device, NULL)) return true;
  return gpu_fails(gpu, "no OpenCL driver offers a device");
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static bool read_limits(Gpu *gpu, const GpuOptions *options) {
  char extensions[EXTENSION_BYTES];
  uint64_t type;
  uint32_t units, has_images;
  size_t group, axes[MOST_AXES];
#define QUERY(property, value) \
  gpu_did(gpu, "give " #property, gpu->cl.GetDeviceInfo(gpu->device, property, sizeof(value), &(value), NULL))
  if (!(QUERY(CL_DEVICE_NAME, gpu->about.name) && QUERY(CL_DRIVER_VERSION, gpu->about.driver) &&
        QUERY(CL_DEVICE_VERSION, gpu->version) && QUERY(CL_EXTENSIONS, extensions) && QUERY(CL_DEVICE_TYPE, type) &&
        QUERY(CL_COMPUTE_UNITS, units) && QUERY(CL_WORK_GROUP_SIZE, group) && QUERY(CL_WORK_ITEM_SIZES, axes) &&
        QUERY(CL_MEMORY_SIZE, gpu->memory) && QUERY(CL_LARGEST_ALLOCATION, gpu->largest_buffer) &&
        QUERY(CL_IMAGE_SUPPORT, has_images) && (!has_images || QUERY(CL_LARGEST_IMAGE_BUFFER, gpu->largest_image))))
    return false;
  gpu->compute_units = (int)units;
  gpu->most_items = (int)least(least(group, LARGEST_WORK_GROUP), least(axes[0], axes[1]));
  const bool lacks_fp16 = options->precision == GPU_FP16 && !strstr(extensions, "cl_khr_fp16");
  gpu->precision = lacks_fp16 ? GPU_FP16_STORAGE : options->precision;
  gpu->about.precision = GPU_PRECISION_NAMES[gpu->precision];
  gpu->about.is_software = (type & (CL_CPU | CL_GPU)) != CL_GPU || is_software_name(gpu->about.name);
  // Only reads of images go through an Adreno's first-level cache. A Mali caches buffers as well.
  const bool is_adreno = strstr(gpu->about.name, "Adreno") || strstr(gpu->version, "Adreno");
  gpu->reads_images = options->reading == READ_IMAGES || (options->reading == READ_AS_SUITS && is_adreno);
  return true;
}

bool open_gpu(Gpu *gpu, const GpuOptions *options, bool with_clock) {
  *gpu = (Gpu){0};
  if (!load_opencl(options->library, &gpu->cl, gpu->failure, sizeof gpu->failure)) return false;
  *gpu->failure = '\0';
  if (!find_device(gpu) || !read_limits(gpu, options)) return false;
  int status;
  gpu->context = gpu->cl.CreateContext(NULL, 1, &gpu->device, NULL, NULL, &status);
  if (!status) gpu->queue = gpu->cl.CreateCommandQueue(gpu->context, gpu->device, with_clock * CL_PROFILING, &status);
  return gpu_did(gpu, "open its device", status);
}

void close_gpu(Gpu *gpu) {
  // An image goes before its buffer.
  while (gpu->object_count) gpu->cl.ReleaseMemObject(gpu->objects[--gpu->object_count]);
  free(gpu->objects);
  if (gpu->queue) gpu->cl.ReleaseCommandQueue(gpu->queue);
  if (gpu->context) gpu->cl.ReleaseContext(gpu->context);
}

static void *keep(Gpu *gpu, void *object, int status) {
  if (!gpu_did(gpu, "hold the model", status)) return NULL;
  void **objects = realloc(gpu->objects, (gpu->object_count + 1) * sizeof *objects);
  if (objects) return (gpu->objects = objects)[gpu->object_count++] = object;
  gpu->cl.ReleaseMemObject(object);
  gpu_fails(gpu, OUT_OF_HOST_MEMORY);
  return NULL;
}

// Kernels index with ints, and no element has under two bytes.
static bool has_room(Gpu *gpu, size_t bytes) {
  const uint64_t largest = least(gpu->largest_buffer, UINT32_MAX);
  if (bytes > largest)
    return gpu_fails(gpu, "the GPU has too little memory: a layer needs %zu MB in one piece, and it allows %zu MB",
                     (bytes >> 20) + 1, (size_t)(largest >> 20));
  return (gpu->allocated += bytes) <= gpu->memory ||
         gpu_fails(gpu, "the GPU has too little memory: the model needs over %zu MB", (size_t)(gpu->memory >> 20));
}

void *create_buffer(Gpu *gpu, size_t bytes, const void *content) {
  if (*gpu->failure || !has_room(gpu, bytes)) return NULL;
  void *zeros = content ? NULL : calloc(bytes, 1), *buffer = NULL;
  int status = CL_OUT_OF_HOST_MEMORY;
  const uint64_t flags = (content ? CL_READ_ONLY : CL_READ_WRITE) | CL_COPY_HOST_MEMORY;
  if (content || zeros) buffer = gpu->cl.CreateBuffer(gpu->context, flags, bytes, content ?: zeros, &status);
  free(zeros);
  return keep(gpu, buffer, status);
}

void *create_image(Gpu *gpu, void *buffer, size_t vectors) {
  if (*gpu->failure) return NULL;
  const ClImageFormat format = {CL_RGBA, gpu->precision == GPU_FP32 ? CL_FLOAT : CL_HALF};
  const ClImage shape = {CL_IMAGE_OF_BUFFER, vectors, .buffer = buffer};
  int status;
  void *image = gpu->cl.CreateImage(gpu->context, CL_READ_ONLY, &format, &shape, NULL, &status);
  return keep(gpu, image, status);
}
