#include "packing.h"

#include <stdlib.h>
#include <string.h>

#include "filter_groups.h"
#include "moves.h"

bool allocate_constants(Constants *constants, size_t weights, size_t biases, size_t table) {
  *constants = (Constants){.weight_count = weights ?: LANES, .bias_count = biases ?: 1, .table_count = table ?: 1};
  constants->weights = calloc(constants->weight_count, sizeof(float));
  constants->bias = calloc(constants->bias_count, sizeof(float));
  constants->table = calloc(constants->table_count, sizeof(int));
  return constants->weights && constants->bias && constants->table;
}

void free_constants(Constants *constants) {
  free(constants->weights);
  free(constants->bias);
  free(constants->table);
}

// By unit, channel and tap, with a lane for each filter.
static bool pack_dense(const Weights *weights, const Spread *spread, Constants *constants) {
  const size_t unit_size = (size_t)weights->channels * weights->taps * LANES;
  const int filters = round_up(weights->filters, LANES);
  if (!allocate_constants(constants, unit_size * (filters / LANES), filters, 0)) return false;
  for (int filter = 0; filter < weights->filters; filter++) {
    spread_filter(weights, filter, spread);
    float *to = constants->weights + filter / LANES * unit_size + filter % LANES;
    for (int channel = 0; channel < weights->channels; channel++)
      for (int tap = 0; tap < weights->taps; tap++, to += LANES) *to = spread_weight(spread, tap, channel);
  }
  return true;
}

static bool pack_depthwise(const Weights *weights, const Spread *spread, Constants *constants) {
  const size_t taps = round_up(weights->taps, LANES);
  if (!allocate_constants(constants, taps * weights->channels, weights->channels, 0)) return false;
  spread_filter(weights, 0, spread);
  for (int channel = 0; channel < weights->channels; channel++)
    for (int tap = 0; tap < weights->taps; tap++)
      constants->weights[channel * taps + tap] = spread_weight(spread, tap, channel);
  return true;
}

static bool pack_rows(const Weights *weights, const Spread *spread, Constants *constants) {
  const size_t columns = spread->channels;
  if (!allocate_constants(constants, columns * weights->filters, weights->filters, 0)) return false;
  for (int row = 0; row < weights->filters; row++) {
    spread_filter(weights, row, spread);
    memcpy(constants->weights + row * columns, spread->values, columns * sizeof(float));
  }
  return true;
}

static bool pack_sparse_rows(const Weights *weights, const Spread *spread, Constants *constants) {
  const size_t rows = weights->filters, most = weights->count + rows * LANES;
  if (!allocate_constants(constants, most, rows, rows + 1 + most)) return false;
  int *columns = constants->table + rows + 1, count = 0;
  for (int row = 0; row < weights->filters; row++) {
    spread_filter(weights, row, spread);
    for (int column = 0; column < weights->channels; column++) {
      if (!spread->patterns[column]) continue;
      constants->weights[count] = spread_weight(spread, 0, column);
      columns[count++] = column;
    }
    count = round_up(count, LANES);
    constants->table[row + 1] = count / LANES;
  }
  return true;
}

static bool pack_window(const GpuStep *step, Constants *constants) {
  const Extent input = step->layer.input;
  const Slide slide = step->layer.slide;
  const int table[] = {input.height,   input.width,    slide.height,  slide.width,
                       slide.stride_y, slide.stride_x, slide.pad_top, slide.pad_left};
  if (!allocate_constants(constants, 0, 1, sizeof table / sizeof *table)) return false;
  memcpy(constants->table, table, sizeof table);
  *constants->bias = writes_flat(step->tiling.kernel) ? step->node->factor : step->layer.padding;
  return true;
}

static bool pack_weights(const GpuStep *step, const Frame *input, const Spread *spread, Constants *constants) {
  const Weights *weights = &step->node->weights;
  switch (step->tiling.kernel) {
    case GPU_SPARSE: return pack_filter_groups(step, input, spread, constants);
    case GPU_DENSE: return pack_dense(weights, spread, constants);
    case GPU_DEPTHWISE: return pack_depthwise(weights, spread, constants);
    case GPU_MATRIX: return pack_rows(weights, spread, constants);
    default: return pack_sparse_rows(weights, spread, constants);
  }
}

bool pack_constants(const Schedule *schedule, const GpuStep *step, Constants *constants) {
  *constants = (Constants){0};
  switch (step->tiling.kernel) {
    case GPU_MAX_POOL:
    case GPU_AVERAGE_POOL:
    case GPU_MEAN:
    case GPU_SOFTMAX: return pack_window(step, constants);
    case GPU_BILINEAR: return pack_bilinear(step, constants);
    case GPU_COPY_PLANES:
    case GPU_GATHER: return pack_sources(schedule, step, constants);
    case GPU_COPY_BOX: return pack_box(schedule, step, constants);
    case GPU_TO_FLAT: return pack_flat_strides(schedule, step, constants);
    case GPU_TO_PLANES: return allocate_constants(constants, 0, 0, 0);
    default: break;
  }
  const int frame = schedule->values[step->input].frame;
  const Frame *input = frame == FLAT ? NULL : &schedule->frames[frame];
  const Weights *weights = &step->node->weights;
  Spread spread;
  const bool is_packed = allocate_spreads(weights, &spread, 1) && pack_weights(step, input, &spread, constants);
  free(spreads_memory(&spread));
  if (is_packed && weights->bias) memcpy(constants->bias, weights->bias, step->layer.output.channels * sizeof(float));
  return is_packed;
}

static uint32_t bits_of(float value) {
  return (union {
           float real;
           uint32_t bits;
         }){value}
      .bits;
}

// A cast would need a helper from a compiler library that the Android build does not link.
static uint16_t to_half(float value) {
  const float size = __builtin_fabsf(value);
  const uint32_t sign = bits_of(value) >> 16 & 0x8000, rebased = bits_of(size) - ((127 - 15) << 23);
  if (!(size < 65520)) return sign | (size == size ? 0x7c00 : 0x7e00);
  // The last bit of 0.5 is worth the smallest half.
  if (size < 0x1p-14f) return sign | (bits_of(size + 0.5f) - bits_of(0.5f));
  return sign | (rebased + 0xfff + (rebased >> 13 & 1)) >> 13;
}

void narrow_to_halves(float *values, size_t count) {
  for (size_t i = 0; i < count; i++) ((uint16_t *)values)[i] = to_half(values[i]);
}
