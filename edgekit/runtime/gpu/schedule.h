// What runs on the GPU, in which order, and where its tensors lie. Nothing here calls the driver.
//
//   vector  four neighbouring pixels of a row, which is one aligned load and one texel
//   frame   how all images of one height and width are laid out: a plane for each channel, with zeros around the
//           pixels, so that a convolution tests no bounds. The zeros are never written.
//   flat    the host's channel-last layout, in fp32: for inputs, outputs, constants and what is not one image
//   store   a buffer, which images of one frame take turns to use
#pragma once

#include "planner/host.h"
#include "planner/options.h"
#include "device.h"
#include "loops.h"

enum { FLAT = -1, NO_VALUE = -1, NO_STORE = -1 };

// The bodies of the first three are generated, and the others' stand in kernels.cl.
typedef enum {
  // From a frame to a frame.
  GPU_SPARSE,
  GPU_DENSE,
  GPU_DEPTHWISE,
  GPU_MAX_POOL,
  GPU_AVERAGE_POOL,
  GPU_BILINEAR,
  GPU_COPY_PLANES,
  GPU_GATHER,
  // From a frame to flat.
  GPU_MEAN,
  GPU_TO_FLAT,
  // From flat to flat.
  GPU_MATRIX,
  GPU_SPARSE_MATRIX,
  GPU_SOFTMAX,
  GPU_COPY_BOX,
  // From flat to a frame.
  GPU_TO_PLANES,
  GPU_KERNEL_COUNT,
} GpuKernel;

// A work-item computes a tile, `rows` vectors high, for one unit: a channel, or the four filters of a dense kernel.
// A work-group has `across` tiles for each of `group` units.
typedef struct {
  GpuKernel kernel;
  int rows, across, group;
} GpuTiling;

// In vectors and rows. The margin before a row or a plane is also the margin after the one before it.
typedef struct {
  int height, width;
  int top, left, pitch, rows;
  int last_row, last_vector;  // that a tile reads, though only for results that it drops
} Frame;

typedef struct {
  int frame;
  size_t vectors;
  int channels, last_step;
  const Tensor *constant;  // that it starts with, or null
} Store;

// One tensor in one layout. A slice's output and a concatenation's input may be some planes of another, their `whole`.
typedef struct {
  int tensor, frame, store;
  int channels, last_step;
  int whole, first_channel;
} Value;

// What a kernel does to each result before it stores it. At most one of the steps has an operand.
typedef struct {
  Step steps[MAX_STEPS];
  int count;
} Epilogue;

// A concatenation has a step for each input.
typedef struct {
  const Node *node;  // null for a change of layout
  Layer layer;       // its output is what the work-items cover
  GpuTiling tiling;
  LoopStatistics statistics;
  Epilogue epilogue;
  int input, operand, output;  // values
  int start;                   // of the input on a concatenation's axis
} GpuStep;

typedef struct {
  int tensor, store;  // the tensor by the host's number
  size_t bytes;
  bool is_upload;
} Transfer;

typedef struct {
  const Graph *graph;
  GpuStep *steps;
  Frame *frames;
  Value *values;
  Store *stores;
  Transfer *transfers;
  int step_count, frame_count, value_count, store_count, transfer_count;
} Schedule;

// False if memory runs out. Free it either way.
bool make_schedule(Schedule *schedule, const Graph *graph, const Gpu *gpu, const Options *options);
void free_schedule(Schedule *schedule);

static inline bool is_generated(GpuKernel kernel) { return kernel <= GPU_DEPTHWISE; }
static inline bool reads_flat(GpuKernel kernel) { return kernel >= GPU_MATRIX; }
static inline bool writes_flat(GpuKernel kernel) { return kernel >= GPU_MEAN && kernel != GPU_TO_PLANES; }
static inline int filters_of_unit(GpuKernel kernel) { return kernel == GPU_DENSE ? LANES : 1; }
static inline int plane_vectors(const Frame *frame) { return frame->rows * frame->pitch; }
static inline int frame_origin(const Frame *frame) { return frame->top * frame->pitch + frame->left; }

static inline const Tensor *tensor_of(const Schedule *schedule, int value) {
  return &schedule->graph->tensors[schedule->values[value].tensor];
}

// A fused pool drops an odd last row or column, so no tile covers those.
static inline int covered(const Layer *layer, int side) { return layer->pools ? side & ~1 : side; }
static inline int tiles_across(const Layer *layer) { return divide_up(covered(layer, layer->output.width), LANES); }
static inline int tiles_down(const Layer *layer, int rows) {
  return divide_up(covered(layer, layer->output.height), rows);
}
