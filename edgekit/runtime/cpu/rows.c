#include "rows.h"

#include <stdlib.h>

#include "elements.h"
#include "saturation.h"

typedef struct {
  const PackedLayer *packed;
  const Variant *variant;
  Spread spreads[2 * DENSE_FILTERS];  // by part, then filter
  int parts;                          // that are spread
  int unit_offset, tap_offsets[MAX_TAPS], plane_offsets[MAX_PLANES][QUAD];
  uint8_t plane_of[PATTERN_COUNT];
  uint16_t *listed;  // room for every channel, twice
  // A 1x1 layer's single filters need no spreading. Floats come straight from CSR, and int8 as a list of quads.
  const Weights *csr;
  QuadList list;
} Encoder;

// Kept apart from the encoder, and passed by value, so that it stays in registers.
typedef struct {
  uint16_t *codes;
  char *weights;
  int next_in_row;
} Cursor;

// Zeros fall at random, so the lists below are made without a branch.

static Cursor write_classes(const Encoder *encoder, Cursor to, int first, int end, uint16_t *counts) {
  const Spread spread = encoder->spreads[0];
  const Precision precision = encoder->variant->precision;
  const Fit *fits = pattern_fits();
  uint16_t *kept = encoder->listed, *of_class = kept + spread.channels;
  int kept_count = 0;
  for (int channel = first; channel < end; channel++) {
    kept[kept_count] = (uint16_t)channel;
    kept_count += spread.patterns[channel] != 0;
  }
  for (int class = 0; class < CLASS_COUNT; class++) {
    int count = 0;
    for (int i = 0; i < kept_count; i++) {
      of_class[count] = kept[i];
      count += fits[spread.patterns[kept[i]]].class == class;
    }
    const int second_group = PATTERN_CLASSES[class][2].tap_group ? 2 : 3;
    for (int i = 0; i < count; i++) {
      const int channel = of_class[i], start = (channel - first) * encoder->unit_offset;
      const Fit fit = fits[spread.patterns[channel]];
      *to.codes++ = (uint16_t)(start + encoder->tap_offsets[fit.taps[0]]);
      *to.codes++ = (uint16_t)(start + encoder->tap_offsets[fit.taps[second_group]]);
      for (int tap = 0; tap < CLASS_TAPS; tap++)
        to.weights =
            put_real(to.weights, ((float *)spread.values)[fit.taps[tap] * spread.channels + channel], precision);
      spread.patterns[channel] = 0;
    }
    counts[class] = (uint16_t)count;
  }
  return to;
}

static Cursor write_planes(const Encoder *encoder, Cursor to, int first_quad, int end_quad) {
  const Spread spread = encoder->spreads[0];
  uint16_t *listed = encoder->listed;
  int count = 0;
  for (int channel = first_quad * QUAD; channel < end_quad * QUAD; channel++) {
    listed[count] = (uint16_t)channel;
    count += encoder->plane_of[spread.patterns[channel]] != NO_PLANE;
  }
  for (int i = 0; i < count; i++) {
    const unsigned channel = listed[i], plane = encoder->plane_of[spread.patterns[channel]];
    uint32_t bytes = 0;
    for (int tap = 0; tap < CLASS_TAPS; tap++) {
      uint8_t *value = (uint8_t *)spread.values + encoder->packed->planes.taps[plane][tap] * spread.channels + channel;
      bytes |= (uint32_t)*value << 8 * tap;
      *value = 0;
    }
    spread.patterns[channel] = 0;
    *to.codes++ = (uint16_t)((channel / QUAD - first_quad) * encoder->unit_offset +
                             encoder->plane_offsets[plane][channel % QUAD]);
    to.weights = put_bits(to.weights, bytes);
  }
  return to;
}

// Whatever the pattern classes and planes have left. A float and a quad both take four bytes of a spread.
static inline __attribute__((always_inline)) Cursor write_entries(const Encoder *encoder, const Spread *spreads,
                                                                  Cursor to, int first, int end, int filters,
                                                                  int unit) {
  const Precision precision = encoder->variant->precision;
  const int unit_offset = encoder->unit_offset, row_units = spreads->channels / unit;
  uint64_t *patterns = spreads->patterns;
  uint16_t *listed = encoder->listed;
  int count = 0;
  for (int number = first; number < end; number++) {
    uint64_t taps = 0;
    for (int i = 0; i < filters * unit; i++) taps |= spreads[i / unit].patterns[number * unit + i % unit];
    patterns[number * unit] = taps;
    listed[count] = (uint16_t)number;
    count += taps != 0;
  }
  for (int i = 0; i < count; i++) {
    const int number = listed[i];
    for (uint64_t taps = patterns[number * unit]; taps; taps &= taps - 1) {
      const int tap = __builtin_ctzll(taps), from = tap * row_units + number;
      *to.codes++ = (uint16_t)((number - first) * unit_offset + encoder->tap_offsets[tap]);
      for (int filter = 0; filter < filters; filter++) {
        const void *values = spreads[filter].values;
        to.weights = unit == QUAD ? put_bits(to.weights, ((const uint32_t *)values)[from])
                                  : put_real(to.weights, ((const float *)values)[from], precision);
      }
    }
  }
  return to;
}

static Cursor write_csr_row(const Encoder *encoder, Cursor to, int filter, int first, int end) {
  const Weights csr = *encoder->csr;
  const Precision precision = encoder->variant->precision;
  const int row_end = row_start(&csr, filter + 1), unit_offset = encoder->unit_offset;
  int i = to.next_in_row;
  // The usual case has a loop of its own, as this is most of a transformer's load time.
  if (csr.storage == STORED_FLOAT32 && !csr.block_shift && precision == FP32)
    for (; i < row_end && csr.row_channels[i] < end; i++) {
      const float value = ((const float *)csr.values)[i];
      *to.codes = (uint16_t)((csr.row_channels[i] - first) * unit_offset);
      put_real(to.weights, value, FP32);
      to.codes += value != 0, to.weights += (value != 0) * sizeof value;
    }
  for (; i < row_end && channel_at(&csr, filter, i) < end; i++) {
    const float value = weight_at(&csr, filter, i);
    if (value == 0) continue;
    *to.codes++ = (uint16_t)((channel_at(&csr, filter, i) - first) * unit_offset);
    to.weights = put_real(to.weights, value, precision);
  }
  to.next_in_row = i;
  return to;
}

static Cursor write_listed(const Encoder *encoder, Cursor to, int first, int end) {
  const QuadList list = encoder->list;
  const int unit_offset = encoder->unit_offset;
  for (; to.next_in_row < list.count && list.places[to.next_in_row] < end; to.next_in_row++) {
    *to.codes++ = (uint16_t)((list.places[to.next_in_row] - first) * unit_offset);
    to.weights = put_bits(to.weights, list.quads[to.next_in_row]);
  }
  return to;
}

static Cursor write_row(const Encoder *encoder, Cursor to, int filter, int block) {
  const Layer *layer = &encoder->packed->layer;
  const Tiling *tiling = &encoder->packed->tiling;
  const Tile *tile = tiling->tile;
  const int first = block * tiling->block_units;
  const int end = min_int(first + tiling->block_units, unit_count(layer->input.channels, is_int8(layer)));
  *to.codes++ = (uint16_t)filter;
  uint16_t *counts = to.codes;
  to.codes += loop_count(tile);
  if (tile->loop == LOOP_PATTERNS) to = write_classes(encoder, to, first, end, counts);

  const Cursor entries = to;
  if (tiling->panel.planes) to = write_planes(encoder, to, first, end);
#define ENTRIES(filters)                                                           \
  (is_int8(layer) ? write_entries(encoder, spreads, to, first, end, filters, QUAD) \
                  : write_entries(encoder, spreads, to, first, end, filters, 1))
  if (encoder->csr) to = write_csr_row(encoder, to, filter, first, end);
  if (encoder->list.quads) to = write_listed(encoder, to, first, end);
  for (int part = 0; part < encoder->parts; part++) {
    const Spread *spreads = encoder->spreads + part * tile->filters;
    to = tile->filters == 1 ? ENTRIES(1) : ENTRIES(DENSE_FILTERS);
  }
  int count = (int)(to.codes - entries.codes);
  if (tile->has_wide_entries) {
    count -= counts[0] = (uint16_t)sort_wide_entries(entries.codes, entries.weights, count);
  } else if (encoder->variant->pairs_saturate) {
    count = split_entries(entries.codes, entries.weights, count, tile->filters);
    to.codes = entries.codes + count, to.weights = entries.weights + count * tile->filters * QUAD;
  }
  counts[loop_count(tile) - 1] = (uint16_t)count;
  return to;
}

static void prepare_offsets(Encoder *encoder) {
  const PanelShape *panel = &encoder->packed->tiling.panel;
  const Slide slide = encoder->packed->layer.slide;
  const int step = encoder->variant->vector_bytes / OFFSET_BYTES;
  encoder->unit_offset = encoder->packed->tiling.tile->loop == LOOP_DIRECT ? 1 : panel->unit_length * step;
  for (int tap = 0; tap < tap_count(slide); tap++)
    encoder->tap_offsets[tap] = panel_slot(panel, tap / slide.width, tap % slide.width) * step;
  for (int i = 0; i < panel->planes * QUAD; i++)
    encoder->plane_offsets[i / QUAD][i % QUAD] = plane_slot(panel, i / QUAD, i % QUAD) * step;
  match_planes(&encoder->packed->planes, encoder->plane_of);
}

static void encode_filters(Encoder *encoder, const Weights *weights, PackedRows *rows) {
  const PackedLayer *packed = encoder->packed;
  const Tile *tile = packed->tiling.tile;
  const int last_block = packed->tiling.blocks - 1;
  Cursor to = {rows->codes, rows->weights};
  for (int number = 0; number < rows->per_block; number++) {
    const int filter = number * tile->filters;
    Cursor start = to;
    for (int i = 0; i < tile->filters; i++) {
      if (encoder->list.quads) list_quads(weights, filter, &encoder->list), to.next_in_row = 0;
      int sum = encoder->list.sum;
      for (int part = 0; part < encoder->parts; part++)
        sum += spread_part(weights, filter + i, part, &encoder->spreads[part * tile->filters + i]);
      to.weights = put_bias(to.weights, encoder->variant, &packed->layer, weights, filter + i, sum);
    }
    for (int block = 0; block <= last_block; block++, start = to) {
      to = write_row(encoder, to, filter, block);
      // The first block starts the sums, and the last one ends them, so these list every filter.
      if (to.weights == start.weights && block < last_block) to.codes = start.codes;
      rows->rows[block * rows->per_block + number] =
          (PackedRow){start.codes, start.weights, (int)(to.codes - start.codes), (int)(to.weights - start.weights)};
    }
  }
  rows->code_count = (size_t)(to.codes - rows->codes);
  rows->weight_bytes = (size_t)(to.weights - rows->weights);
}

bool encode_rows(const PackedLayer *packed, const Variant *variant, const Weights *weights, PackedRows *rows) {
  const Tile *tile = packed->tiling.tile;
  *rows = (PackedRows){.per_block = divide_up(weights->filters, tile->filters)};
  // Upper bounds, of which the unused ends are never touched.
  const size_t count = (size_t)rows->per_block * packed->tiling.blocks;
  const size_t most_entries =
      (is_stored_in_quads(weights) ? stored_count(weights) : weights->count * part_count(weights)) + count + 1;
  rows->rows = malloc(count * sizeof(PackedRow));
  rows->codes = malloc((count * (1 + loop_count(tile)) + most_entries) * sizeof(uint16_t));
  rows->weights = malloc(most_entries * tile->filters * element_bytes(variant));
  Encoder encoder = {packed, variant, .parts = part_count(weights),
                     .listed = malloc(2 * round_up(weights->channels, QUAD) * sizeof(uint16_t))};
  const bool is_single = weights->taps == 1 && tile->filters == 1,
             is_listed = is_single && weights->storage == STORED_INT8;
  if (is_single && weights->row_starts && !has_int8_weights(weights)) encoder.csr = weights;
  if (is_listed || encoder.csr) encoder.parts = 0;
  const bool has_memory =
      (!encoder.parts || allocate_spreads(weights, encoder.spreads, encoder.parts * tile->filters)) &&
      (!is_listed || allocate_quad_list(weights, &encoder.list)) && rows->rows && rows->codes && rows->weights &&
      encoder.listed;
  if (has_memory) {
    prepare_offsets(&encoder);
    encode_filters(&encoder, weights, rows);
  }
  free(spreads_memory(encoder.spreads));
  free(encoder.listed);
  free(encoder.list.quads);
  return has_memory;
}

void free_rows(PackedRows *rows) {
  free(rows->rows);
  free(rows->codes);
  free(rows->weights);
}
