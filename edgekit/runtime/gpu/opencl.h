// The part of OpenCL 1.2 that edgekit uses. Android has no OpenCL of its own, so the vendor's is found at run time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CL_ALLOCATION_FAILURE = -4, CL_OUT_OF_RESOURCES = -5, CL_OUT_OF_HOST_MEMORY = -6 };
enum { CL_CPU = 2, CL_GPU = 4 };
#define CL_ANY_DEVICE 0xffffffffu
enum {
  CL_DEVICE_TYPE = 0x1000,
  CL_COMPUTE_UNITS = 0x1002,
  CL_WORK_GROUP_SIZE = 0x1004,
  CL_WORK_ITEM_SIZES = 0x1005,
  CL_LARGEST_ALLOCATION = 0x1010,
  CL_IMAGE_SUPPORT = 0x1016,
  CL_MEMORY_SIZE = 0x101f,
  CL_DEVICE_NAME = 0x102b,
  CL_DRIVER_VERSION = 0x102d,
  CL_DEVICE_VERSION = 0x102f,
  CL_EXTENSIONS = 0x1030,
  CL_LARGEST_IMAGE_BUFFER = 0x1040,
};
enum { CL_BINARY_SIZES = 0x1165, CL_BINARIES = 0x1166, CL_BUILD_LOG = 0x1183, CL_KERNEL_WORK_GROUP_SIZE = 0x11b0 };
enum { CL_EVENT_STATUS = 0x11d3, CL_PROFILING = 2, CL_COMMAND_START = 0x1282, CL_COMMAND_END = 0x1283 };
enum { CL_READ_WRITE = 1, CL_READ_ONLY = 4, CL_COPY_HOST_MEMORY = 32 };
enum { CL_RGBA = 0x10b5, CL_HALF = 0x10dd, CL_FLOAT = 0x10de, CL_IMAGE_OF_BUFFER = 0x10f6 };

typedef struct {
  uint32_t order, type;
} ClImageFormat;

typedef struct {
  uint32_t type;
  size_t width, unused_sizes[5];
  uint32_t unused_counts[2];
  void *buffer;
} ClImage;

#define CL_WAIT_LIST uint32_t, const void *, void **
#define OPENCL_FUNCTIONS(X)                                                                                            \
  X(int, GetPlatformIDs, uint32_t, void **, uint32_t *)                                                                \
  X(int, GetDeviceIDs, void *, uint64_t, uint32_t, void **, uint32_t *)                                                \
  X(int, GetDeviceInfo, void *, uint32_t, size_t, void *, size_t *)                                                    \
  X(void *, CreateContext, const intptr_t *, uint32_t, void *const *, void *, void *, int *)                           \
  X(void *, CreateCommandQueue, void *, void *, uint64_t, int *)                                                       \
  X(void *, CreateBuffer, void *, uint64_t, size_t, const void *, int *)                                               \
  X(void *, CreateImage, void *, uint64_t, const ClImageFormat *, const ClImage *, void *, int *)                      \
  X(void *, CreateProgramWithSource, void *, uint32_t, const char *const *, const size_t *, int *)                     \
  X(void *, CreateProgramWithBinary, void *, uint32_t, void *const *, const size_t *, void *const *, int *, int *)     \
  X(int, BuildProgram, void *, uint32_t, void *const *, const char *, void *, void *)                                  \
  X(int, GetProgramInfo, void *, uint32_t, size_t, void *, size_t *)                                                   \
  X(int, GetProgramBuildInfo, void *, void *, uint32_t, size_t, void *, size_t *)                                      \
  X(void *, CreateKernel, void *, const char *, int *)                                                                 \
  X(int, GetKernelWorkGroupInfo, void *, void *, uint32_t, size_t, void *, size_t *)                                   \
  X(int, SetKernelArg, void *, uint32_t, size_t, const void *)                                                         \
  X(int, EnqueueWriteBuffer, void *, void *, uint32_t, size_t, size_t, const void *, CL_WAIT_LIST)                     \
  X(int, EnqueueReadBuffer, void *, void *, uint32_t, size_t, size_t, void *, CL_WAIT_LIST)                            \
  X(int, EnqueueNDRangeKernel, void *, void *, uint32_t, const size_t *, const size_t *, const size_t *, CL_WAIT_LIST) \
  X(int, GetEventInfo, void *, uint32_t, size_t, void *, size_t *)                                                     \
  X(int, GetEventProfilingInfo, void *, uint32_t, size_t, void *, size_t *)                                            \
  X(int, Flush, void *)                                                                                                \
  X(int, Finish, void *)                                                                                               \
  X(int, ReleaseEvent, void *)                                                                                         \
  X(int, ReleaseKernel, void *)                                                                                        \
  X(int, ReleaseProgram, void *)                                                                                       \
  X(int, ReleaseMemObject, void *)                                                                                     \
  X(int, ReleaseCommandQueue, void *)                                                                                  \
  X(int, ReleaseContext, void *)

typedef struct {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
  OPENCL_FUNCTIONS(DECLARE)
#undef DECLARE
} OpenCl;

// Tries `path`, or if that is empty the usual places. A library stays loaded, as drivers leave threads behind.
bool load_opencl(const char *path, OpenCl *cl, char *problem, size_t problem_size);
