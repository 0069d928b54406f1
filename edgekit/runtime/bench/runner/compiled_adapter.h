// The device that LiteRT's GPU accelerator chose, asked through the handle that LiteRT itself holds.
#pragma once

#include "adapters/litert/plugin.h"

typedef enum { NO_GPU_API, OPENCL_API, WEBGPU_API } GpuApi;

typedef struct {
  GpuApi api;
  EdgekitGpu gpu;
  bool has_fp16;
} Adapter;

// LiteRT opens a device when it first tries to compile a model. Fails if there is one that cannot be identified.
Adapter read_adapter(void *environment);
