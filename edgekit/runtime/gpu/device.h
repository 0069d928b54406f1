// One OpenCL device, its limits, and the first thing that went wrong on it.
#pragma once

#include "about.h"
#include "opencl.h"

enum { PATH_BYTES = 4096, FAILURE_BYTES = 1024 };

typedef enum { GPU_FP32, GPU_FP16_STORAGE, GPU_FP16 } GpuPrecision;
typedef enum { READ_AS_SUITS, READ_BUFFERS, READ_IMAGES } GpuReading;

static const char *const GPU_PRECISION_NAMES[] = {"fp32", "fp16-storage", "fp16"};
static const char OUT_OF_HOST_MEMORY[] = "there is too little memory to prepare the layers for the GPU";

typedef struct {
  GpuPrecision precision;
  GpuReading reading;
  bool is_dense;  // ignores zeros, as a baseline
  char library[PATH_BYTES], cache[PATH_BYTES];
} GpuOptions;

typedef struct {
  OpenCl cl;
  void *device, *context, *queue;
  EdgekitGpu about;
  char version[256];
  GpuPrecision precision;  // as the options ask, if the device can
  bool reads_images;
  int compute_units, most_items;  // of a work-group, on either axis and in all
  uint64_t memory, largest_buffer;
  size_t largest_image;
  void **objects;  // memory, which goes when the device is closed
  int object_count;
  uint64_t allocated;
  char failure[FAILURE_BYTES];
} Gpu;

// Takes the first GPU, or failing that any device. Close it either way.
bool open_gpu(Gpu *gpu, const GpuOptions *options, bool with_clock);
void close_gpu(Gpu *gpu);

// These two return false for a failure, and keep the reason for the first.
__attribute__((format(printf, 2, 3))) bool gpu_fails(Gpu *gpu, const char *format, ...);
bool gpu_did(Gpu *gpu, const char *action, int status);

// Null on failure. Without `content`, the buffer is writable and starts as zeros.
void *create_buffer(Gpu *gpu, size_t bytes, const void *content);
void *create_image(Gpu *gpu, void *buffer, size_t vectors);

static inline size_t stored_bytes(const Gpu *gpu) { return gpu->precision == GPU_FP32 ? 4 : 2; }
