// One row of patches times a dense matrix that is packed on the spot, four filters at a time.
#pragma once

#include "reals.h"

// The positions whose sums fit the registers.
enum { PRODUCT_WIDTH = PAIRS_SATURATE ? 2 : VECTOR_BYTES == 32 ? 3 : 5 };

// Where pairs would saturate, a quad of weights is widened to two elements: its even bytes, and its odd ones.
enum { UNIT_ELEMENTS = 1 + PAIRS_SATURATE };

INLINE Vector add_product(Vector sums, Vector inputs, Vector weights, [[maybe_unused]] int element) {
#if PAIRS_SATURATE
  sums += X86(madd_epi16, element ? (Vector)((Words)inputs >> 8) : inputs & 0x00ff00ff, weights);
  KEEP_APART(sums);
  return sums;
#else
  return multiply_add_any(sums, inputs, weights);
#endif
}

#if IS_INT8
INLINE int pack_quad(const int8_t *from, size_t step, int count, Element *to) {
  int8_t quad[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) quad[i] = i < count ? from[i * step] : 0;
  if (PAIRS_SATURATE) {
    UNROLLED for (int i = 0; i < 2; i++) memcpy(to + i * QUAD, (int16_t[]){quad[i], quad[i + 2]}, sizeof *to);
  } else {
    memcpy(to, quad, sizeof *to);
  }
  return quad[0] + quad[1] + quad[2] + quad[3];
}

// The bias takes back what the input's zero point adds.
INLINE void pack_filter(const Layer *layer, Matrix matrix, int filter, Element *bias) {
  const int channels = layer->input.channels;
  const size_t step = matrix.channel_step;
  const int8_t *from = (const int8_t *)matrix.data + filter * matrix.filter_step;
  Element *to = bias + QUAD;
  int sum = 0, channel = 0;
  ROLLED for (; channel + QUAD <= channels; channel += QUAD, to += QUAD * UNIT_ELEMENTS) sum +=
      pack_quad(from + channel * step, step, QUAD, to);
  if (channel < channels) sum += pack_quad(from + channel * step, step, channels - channel, to);
  *bias = -stored_zero(layer->quantisation.input) * (sum - channels * matrix.quantisation.zero_point);
}

INLINE void pack_filters(const Layer *layer, Matrix matrix, int first, int count, Element *to) {
  for (int i = 0; i < QUAD; i++) pack_filter(layer, matrix, first + min_int(i, count - 1), to + i);
}
#else
INLINE void pack_filters(const Layer *layer, Matrix matrix, int first, int count, Element *restrict to) {
  typedef float Reals __attribute__((vector_size(QUAD * sizeof(float))));
  typedef Element Packed __attribute__((vector_size(QUAD * sizeof(Element))));
  const float *from[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) from[i] =
      (const float *)matrix.data + (first + min_int(i, count - 1)) * matrix.filter_step,
                                          *to++ = 0;
  const bool are_neighbours = matrix.filter_step == 1 && count == QUAD;
  ROLLED for (size_t at = 0, end = layer->input.channels * matrix.channel_step; at < end;
              at += matrix.channel_step, to += QUAD) {
    Reals four;
    if (are_neighbours) memcpy(&four, from[0] + at, sizeof four);
    else four = (Reals){from[0][at], from[1][at], from[2][at], from[3][at]};
    memcpy(to, (Packed[]){__builtin_convertvector(four, Packed)}, sizeof(Packed));
  }
}
#endif

// `width` is a constant.
INLINE void multiply_tile(int width, const Layer *layer, View input, View output, Region region,
                          [[maybe_unused]] Quantisation of_weights, const Element *weights) {
  const int units = unit_count(layer->input.channels, IS_INT8);
#if IS_INT8
  // What the weights' zero point adds.
  Vector starts[PRODUCT_WIDTH] = {0};
  for (int unit = 0; of_weights.zero_point && unit < units; unit++) {
    UNROLLED for (int x = 0; x < width; x++) starts[x] =
        multiply_add(starts[x], plane_of(input, unit)[x], ones_of(unit, layer->input.channels));
  }
  UNROLLED for (int x = 0; x < width; x++) starts[x] *= -of_weights.zero_point;
  const float factor = layer->quantisation.input.scale * of_weights.scale / layer->quantisation.result.scale;
#endif
  for (int filter = region.first_channel; filter < region.end_channel; filter += QUAD) {
    Vector sums[QUAD][PRODUCT_WIDTH];
    UNROLLED for (int i = 0; i < QUAD * width; i++) sums[i / width][i % width] = splat(weights[i / width]);
    const char *plane = input.data;
    weights += QUAD;
    int left = units;
    ROLLED do {
      Vector inputs[PRODUCT_WIDTH];
      UNROLLED for (int x = 0; x < width; x++) inputs[x] = ((const Vector *)plane)[x];
      UNROLLED for (int element = 0; element < UNIT_ELEMENTS; element++, weights += QUAD) {
        const Four four = load_four(weights);
        UNROLLED for (int i = 0; i < QUAD; i++) {
          UNROLLED for (int x = 0; x < width; x++) sums[i][x] =
              add_product(sums[i][x], inputs[x], splat(four[i]), element);
#if VECTOR_BYTES == 32 && !IS_INT8
          // With all sixteen registers in use, loading the next weight any sooner would spill a sum.
          if (width == 3) __asm__ volatile("" : "+x"(sums[i][0]), "+x"(sums[i][1]), "+x"(sums[i][2]));
#endif
        }
      }
      plane += input.plane;
    }
    while (--left);
    UNROLLED for (int x = 0; x < width; x++) {
#if IS_INT8
      Floats steps[QUAD];
      UNROLLED for (int i = 0; i < QUAD; i++) steps[i] =
          __builtin_convertvector(sums[i][x] + starts[x], Floats) * factor;
      plane_of(output, filter / QUAD)[x] = to_unit(steps, layer->quantisation.result);
#else
      UNROLLED for (int i = 0; i < QUAD; i++) if (filter + i < region.end_channel) plane_of(output, filter + i)[x] =
          sums[i][x];
#endif
    }
  }
}

static void multiply_matrix(const PackedLayer *packed, const Operands *operands, Region region, Matrix matrix,
                            void *scratch) {
  const Layer layer = packed->layer;
  const size_t length = 1 + UNIT_ELEMENTS * (size_t)unit_count(layer.input.channels, IS_INT8);
  for (int filter = region.first_channel; filter < region.end_channel; filter += QUAD)
    pack_filters(&layer, matrix, filter, min_int(QUAD, region.end_channel - filter),
                 (Element *)scratch + (filter - region.first_channel) * length);
  const int width = packed->tiling.output.patch_width;
  for (int x = 0, part; x < width; x += part) {
    const size_t position = (size_t)region.first_row * width + x;
    const View input = moved(operands->input, position), output = moved(operands->output, position);
    // A last tile of one position would have too few sums to keep the core busy.
    part = width - x == 1 ? 1 : width - x < PRODUCT_WIDTH || width - x == PRODUCT_WIDTH + 1 ? 2 : PRODUCT_WIDTH;
    if (part == PRODUCT_WIDTH)
      multiply_tile(PRODUCT_WIDTH, &layer, input, output, region, matrix.quantisation, scratch);
    else if (part == 2) multiply_tile(2, &layer, input, output, region, matrix.quantisation, scratch);
    else multiply_tile(1, &layer, input, output, region, matrix.quantisation, scratch);
  }
  apply_steps_to_region(packed, operands, operands->output, region);
}
