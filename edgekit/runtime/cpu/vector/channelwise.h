// Layers in which each channel keeps to itself: depthwise convolutions, max-pools, additions and activations.
#pragma once

#include "cpu/packing.h"
#include "neighbours.h"

#if IS_INT8
#include "requantise.h"
#endif

enum { VECTORS_PER_FOUR = IS_INT8 ? 1 : QUAD };

typedef struct {
  const char *sources[MAX_TAPS];
  Mask inside[MAX_TAPS];
} Taps;

// One position, four channels at a time. `is_pool` is a constant, and so is `count` for the commonest size.
INLINE void run_position(const PackedLayer *packed, bool is_pool, int count, const Taps *taps, const Vector *residual,
                         Vector *result) {
  const Layer *layer = &packed->layer;
  const int channels = layer->output.channels;
  const Vector padding = IS_INT8 || is_pool ? splat_stored(layer->padding) : (Vector){0};
  const Element *weights = packed->weights;
#if IS_INT8
  const Requantiser requantiser = requantiser_of(layer);
  const Vector low = splat_stored(last_range(layer).low), high = splat_stored(last_range(layer).high);
  const int zero = layer->quantisation.input.zero_point + STORED_OFFSET;
#else
  const Bounds before_add = to_bounds(layer->before_add), last = to_bounds(last_range(layer));
#endif
  for (int channel = 0, unit = 0; channel < channels; channel += QUAD, unit += VECTORS_PER_FOUR) {
    Vector sums[QUAD];
    UNROLLED for (int i = 0; i < QUAD; i++) sums[i] = is_pool ? splat_stored(-INFINITY) : splat(*weights++);
    for (int tap = 0; tap < count; tap++) {
      const Four four = is_pool ? (Four){0} : load_four(weights);
      UNROLLED for (int i = 0; i < QUAD; i++) {
        const char *from = taps->sources[tap] + (size_t)(unit + i % VECTORS_PER_FOUR) * VECTOR_BYTES;
        const Vector input = choose(taps->inside[tap], load(from), padding);
        sums[i] = is_pool ? larger(sums[i], input) : multiply_add(sums[i], input, splat(four[i]));
      }
      if (!is_pool) weights += QUAD;
    }
#if IS_INT8
    if (is_pool && !residual) {
      result[unit] = (Vector)__builtin_elementwise_min((Bytes)larger(sums[0], low), (Bytes)high);
      continue;
    }
    UNROLLED for (int i = 0; i < (is_pool ? QUAD : 0); i++) sums[i] = stored_byte(sums[i], i) - zero;
    const Rescale *rescales = packed->rescales + channel;
    result[unit] = residual ? requantise(&requantiser, rescales, sums, true, residual[unit])
                            : requantise(&requantiser, rescales, sums, false, (Vector){0});
#else
    if (residual) {
      UNROLLED for (int i = 0; i < QUAD; i++) sums[i] = bound(sums[i], before_add) + residual[unit + i];
    }
    UNROLLED for (int i = 0; i < QUAD; i++) result[unit + i] = bound(sums[i], last);
#endif
  }
}

#if !IS_INT8
// A tile's sums for four channels take half of the registers.
enum { WIDEST_STRIP = VECTOR_BYTES == 32 ? 2 : 4 };

// Neighbouring positions of a 3x3 depthwise layer, which share their loads. `width` and `stride` are constants.
INLINE void run_strip(const PackedLayer *packed, int width, int stride, const Line *rows, const Axis *across, int left,
                      const char *input, Vector *result) {
  const Layer *layer = &packed->layer;
  const int span = (width - 1) * stride + PATTERN_SIDE, channels = layer->output.channels;
  const ptrdiff_t step = position_pitch(channels, false);
  const Bounds last = to_bounds(last_range(layer));
  Taps taps;
  for (int x = 0; x < span; x++) {
    const Line line = locate_line(across, left * stride - layer->slide.pad_left + x);
    for (int y = 0; y < PATTERN_SIDE; y++) {
      taps.sources[y * span + x] = input + crossing(&rows[y], &line);
      taps.inside[y * span + x] = rows[y].inside & line.inside;
    }
  }
  const Element *weights = packed->weights;
  for (int channel = 0; channel < channels; channel += QUAD) {
    Vector sums[4][QUAD];
    UNROLLED for (int i = 0; i < width * QUAD; i++) sums[i / QUAD][i % QUAD] = splat(weights[i % QUAD]);
    weights += QUAD;
    ROLLED for (int first = 0; first < PATTERN_SIDE * span; first += span, weights += PATTERN_SIDE * QUAD) {
      const Four fours[] = {load_four(weights), load_four(weights + QUAD), load_four(weights + 2 * QUAD)};
      UNROLLED for (int x = 0; x < span; x++) {
        const Vector *from = (const Vector *)taps.sources[first + x] + channel;
        UNROLLED for (int i = 0; i < QUAD; i++) {
          const Vector value = choose(taps.inside[first + x], load(from + i), (Vector){0});
          UNROLLED for (int column = 0; column < width; column++) {
            const int tap = x - column * stride;
            if (tap >= 0 && tap < PATTERN_SIDE)
              sums[column][i] = multiply_add(sums[column][i], value, splat(fours[tap][i]));
          }
        }
      }
    }
    UNROLLED for (int i = 0; i < width * QUAD; i++) {
      result[i / QUAD * step + channel + i % QUAD] = bound(sums[i / QUAD][i % QUAD], last);
    }
  }
}

// Returns how many of the row's positions it did.
static int run_strips(const PackedLayer *packed, const Line *rows, const Axis *across, const char *input,
                      Vector *result) {
  const Layer *layer = &packed->layer;
  const int width = packed->tiling.output.patch_width, stride = layer->slide.stride_x;
  if (layer->operation != DEPTHWISE || !is_pattern_sized(layer->slide) || stride > 2 || layer->adds) return 0;
  const ptrdiff_t step = position_pitch(layer->output.channels, false);
  int left = 0;
#define STRIPS(count, its_stride)                                      \
  for (; stride == its_stride && left + count <= width; left += count) \
  run_strip(packed, count, its_stride, rows, across, left, input, result + left * step)
  STRIPS(WIDEST_STRIP, 1);
  STRIPS(WIDEST_STRIP, 2);
  if (WIDEST_STRIP > 3) STRIPS(3, 1);
  STRIPS(2, 1);
  STRIPS(2, 2);
#undef STRIPS
  return left;
}
#endif

static void run_channelwise(const PackedLayer *packed, Tensors tensors, int row) {
  const Layer *layer = &packed->layer;
  const Slide slide = layer->slide;
  const Axes axes = axes_of(packed->tiling.input, layer->input);
  const int width = packed->tiling.output.patch_width, count = tap_count(slide);
  Line rows[MAX_SIDE];
  for (int y = 0; y < slide.height; y++) rows[y] = locate_line(&axes.down, row * slide.stride_y - slide.pad_top + y);
  int column = 0;
#if !IS_INT8
  const size_t row_start = (size_t)row * width * position_pitch(layer->output.channels, false);
  column = run_strips(packed, rows, &axes.across, tensors.input, (Vector *)tensors.result + row_start);
#endif
  for (; column < width; column++) {
    Taps taps;
    for (int x = 0; x < slide.width; x++) {
      const Line line = locate_line(&axes.across, column * slide.stride_x - slide.pad_left + x);
      for (int y = 0; y < slide.height; y++) {
        taps.sources[y * slide.width + x] = (const char *)tensors.input + crossing(&rows[y], &line);
        taps.inside[y * slide.width + x] = rows[y].inside & line.inside;
      }
    }
    const size_t position = ((size_t)row * width + column) * position_pitch(layer->output.channels, IS_INT8);
    const Vector *residual = layer->adds ? (const Vector *)tensors.residual + position : NULL;
    Vector *result = (Vector *)tensors.result + position;
    if (layer->operation == MAX_POOL) run_position(packed, true, count, &taps, residual, result);
    else if (count == PATTERN_TAPS) run_position(packed, false, PATTERN_TAPS, &taps, residual, result);
    else run_position(packed, false, count, &taps, residual, result);
  }
}
