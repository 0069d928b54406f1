#include "packing.h"

#include "elements.h"
#include "reorder.h"

static bool pack_rescales(Pool *pool, PackedLayer *packed, const Weights *weights) {
  const int filters = packed->layer.output.channels;
  packed->rescales = POOL_ARRAY(pool, Rescale, round_up(filters, QUAD));
  char *quick = packed->quick_factors = POOL_ARRAY(pool, uint32_t, round_up(filters, QUAD));
  if (!packed->rescales || !quick) return false;
  const Step *next = packed->steps + packed->layer.step_count;
  packed->is_exact =
      packed->layer.step_count < packed->step_count && next->function == FUNCTION_add && reads_pixels(next);
  for (int i = 0; i < filters; i++) {
    packed->rescales[i] = filter_rescale(&packed->layer, weights, i);
    packed->is_exact |= packed->rescales[i].left_shift > 0;
    quick = put_bits(quick, quick_factor(packed->rescales[i]));
  }
  return true;
}

static float depthwise_weight(const Weights *weights, int tap, int channel) {
  return channel < weights->channels ? weight_at(weights, channel, (size_t)tap * weights->channels + channel) : 0;
}

static bool pack_for_strips(Pool *pool, PackedLayer *packed, const Variant *variant, const Weights *weights) {
  char *to = packed->weights =
      pool_allocate(pool, (size_t)weights->channels * (1 + weights->taps) * element_bytes(variant));
  for (int channel = 0; to && channel < weights->channels; channel++) {
    to = put_bias(to, variant, &packed->layer, weights, channel, 0);
    for (int tap = 0; tap < weights->taps; tap++)
      to = put_real(to, depthwise_weight(weights, tap, channel), variant->precision);
  }
  return to;
}

static bool pack_by_fours(Pool *pool, PackedLayer *packed, const Variant *variant, const Weights *weights) {
  const size_t count = (size_t)round_up(weights->channels, QUAD) * (1 + weights->taps);
  char *to = packed->weights = pool_allocate(pool, count * element_bytes(variant));
  for (int first = 0; to && first < weights->channels; first += QUAD) {
    for (int i = 0; i < QUAD; i++) to = put_bias(to, variant, &packed->layer, weights, first + i, 0);
    for (int tap = 0; tap < weights->taps; tap++)
      for (int i = 0; i < QUAD; i++) to = put_real(to, depthwise_weight(weights, tap, first + i), variant->precision);
  }
  return to;
}

// One channel's weights for a group of lines. `column` has zeros before and after the kernel's rows.
static uint32_t group_of_weights(const Variant *variant, const int8_t *column) {
  uint32_t lane;
  if (variant->depthwise_lines == QUAD) memcpy(&lane, column, sizeof lane);
  else memcpy(&lane, (int16_t[]){column[0], column[1]}, sizeof lane);
  return lane;
}

// For each quad: its biases, and then by part, the kernel's column, group of lines and row of outputs.
static bool pack_for_int8_strips(Pool *pool, PackedLayer *packed, const Variant *variant, const Weights *weights) {
  const Layer *layer = &packed->layer;
  const Slide slide = layer->slide;
  const int rows = 1 + pairs_rows(layer), groups = line_groups(layer, variant->depthwise_lines),
            terms = slide.width * groups;
  const int parts = packed->parts = part_count(weights);
  char *to = packed->weights =
      POOL_ARRAY(pool, uint32_t, (size_t)round_up(weights->channels, QUAD) * (1 + parts * terms * rows));
  const size_t quad_bytes = QUAD * (1 + parts * terms * rows) * sizeof(uint32_t);
  for (int channel = 0; to && channel < weights->channels; channel++) {
    char *bias = to + channel / QUAD * quad_bytes + channel % QUAD * sizeof(uint32_t);
    uint32_t *lane = (uint32_t *)bias + QUAD;
    int sum = 0;
    for (int part = 0; part < parts; part++)
      for (int x = 0; x < slide.width; x++) {
        int8_t column[MAX_SIDE + 2] = {0};
        for (int y = 0; y < slide.height; y++)
          sum += column[1 + y] = part_at(weights, (y * slide.width + x) * weights->channels + channel, part);
        for (int group = 0; group < groups; group++)
          for (int row = 0; row < rows; row++, lane += QUAD)
            *lane = group_of_weights(variant, column + 1 + group * variant->depthwise_lines - row);
      }
    put_bias(bias, variant, layer, weights, channel, sum);
  }
  return to;
}

// Of the lanes that have outputs in the strip, the last is the one that reaches furthest into the image.
static bool is_linear(const PackedLayer *packed, Strip strip) {
  const Layer *layer = &packed->layer;
  const Slide slide = layer->slide;
  const int input_patch = packed->tiling.input.patch_width;
  const int first = strip.first * slide.stride_x + slide.width / 2 - slide.pad_left;
  const int last = first + (strip.width - 1) * slide.stride_x;
  const int last_patch = (layer->output.width - 1 - strip.first) / packed->tiling.output.patch_width;
  return slide.dilation_x == 1 && strip.first < layer->output.width && first >= 0 && last < input_patch &&
         last_patch * input_patch + last < layer->input.width;
}

// The outputs from `first` up to `end` that are a dilation apart.
static void add_strips(PackedLayer *packed, int first, int end) {
  const int dilation = packed->layer.slide.dilation_x;
  const int outputs = divide_up(end - first, dilation), count = divide_up(outputs, longest_strip(&packed->layer));
  for (int i = 0; i < count; i++) {
    const int start = share_start(outputs, i, count);
    Strip strip = {first + start * dilation, share_start(outputs, i + 1, count) - start};
    strip.is_linear = is_linear(packed, strip);
    packed->strips[packed->strip_count++] = strip;
  }
}

static bool cut_strips(Pool *pool, PackedLayer *packed) {
  const int width = packed->tiling.output.patch_width, dilation = packed->layer.slide.dilation_x;
  if (!(packed->strips = POOL_ARRAY(pool, Strip, width / longest_strip(&packed->layer) + dilation + 1))) return false;
  const int edge = edge_to_cut_at(&packed->layer, width);
  if (edge) add_strips(packed, 0, edge);
  for (int phase = 0; phase < min_int(dilation, width); phase++) add_strips(packed, edge + phase, width);
  return true;
}

static void locate_tiles(PackedLayer *packed, const Variant *variant) {
  const Tile *tile = packed->tiling.tile;
  const Slide slide = packed->layer.slide;
  if (tile->loop != LOOP_DIRECT) {
    panel_axis(tile->height, slide.height, slide.stride_y, slide.dilation_y, packed->panel_rows);
    panel_axis(tile->width, slide.width, slide.stride_x, slide.dilation_x, packed->panel_columns);
  }
  for (int height = 1; height <= tile->height; height++)
    for (int width = 1; width <= tile->width; width++)
      packed->tiles[height - 1][width - 1] = smaller_tile(variant, tile, height, width);
}

PackedLayer *pack_layer(Pool *pool, const Problem *problem, const Tiling *tiling, const Node *node, int threads,
                        int ring_rows) {
  PackedLayer *packed = POOL_ARRAY(pool, PackedLayer, 1);
  if (!packed) return NULL;
  const Variant *variant = problem->variant;
  const Layer *layer = problem->layer;
  const Weights *weights = &node->weights;
  *packed = (PackedLayer){*layer, *tiling, node->steps, node->step_count};
  const bool is_direct = tiling->tile && tiling->tile->loop == LOOP_DIRECT;
  if (!is_direct &&
      !locate_lines(pool, variant, layer, tiling->input, tiling->output, ring_rows, &packed->rows, &packed->columns))
    return NULL;
  if (has_int8_weights(weights) && !pack_rescales(pool, packed, weights)) return NULL;
  if (suits_strips(layer))
    return (is_int8(layer) ? pack_for_int8_strips : pack_for_strips)(pool, packed, variant, weights) &&
                   cut_strips(pool, packed)
               ? packed
               : NULL;
  if (layer->operation == OP_depthwise && !pack_by_fours(pool, packed, variant, weights)) return NULL;
  if (!tiling->tile) return packed;
  packed->has_i8mm = has_i8mm();
  packed->planes = problem->statistics->planes;
  locate_tiles(packed, variant);
  return reorder_rows(pool, packed, variant, weights, threads) ? packed : NULL;
}
