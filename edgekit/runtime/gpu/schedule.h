// What runs on the GPU, in which order, and where its tensors lie. Nothing here calls the driver.
//
//   vector  four neighbouring pixels of a row, which is one aligned load and one texel
//   frame   how all images of one height and width are laid out: a plane for each channel, with zeros around the
//           pixels, so that a convolution tests no bounds. The zeros are never written.
//   flat    the host's channel-last layout, in fp32: for inputs, outputs and fully connected layers
//   store   a buffer, which images of one frame take turns to use
#pragma once

#include "planner/host.h"
#include "planner/options.h"
#include "device.h"
#include "loops.h"

enum { FLAT = -1, NO_VALUE = -1 };

// The first three are generated, and the others stand in kernels.cl.
typedef enum {
  GPU_SPARSE,
  GPU_DENSE,
  GPU_DEPTHWISE,
  GPU_MAX_POOL,
  GPU_AVERAGE_POOL,
  GPU_ELEMENTWISE,
  GPU_MEAN,
  GPU_MATRIX,
  GPU_SPARSE_MATRIX,
  GPU_TO_PLANES,
  GPU_TO_FLAT,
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
} Store;

// One tensor in one layout.
typedef struct {
  int tensor, frame, store;
  int channels, last_step;
} Value;

typedef struct {
  const Node *node;  // null for a change of layout
  Layer layer;
  GpuTiling tiling;
  LoopStatistics statistics;
  int input, residual, output;  // values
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
static inline int filters_of_unit(GpuKernel kernel) { return kernel == GPU_DENSE ? LANES : 1; }
static inline int plane_vectors(const Frame *frame) { return frame->rows * frame->pitch; }
static inline int frame_origin(const Frame *frame) { return frame->top * frame->pitch + frame->left; }

// A fused pool drops an odd last row or column, so no tile covers those.
static inline int covered(const Layer *layer, int side) { return layer->pools ? side & ~1 : side; }
static inline int tiles_across(const Layer *layer) { return divide_up(covered(layer, layer->output.width), LANES); }
static inline int tiles_down(const Layer *layer, int rows) {
  return divide_up(covered(layer, layer->output.height), rows);
}
