#include "weights.h"

#include <stdlib.h>
#include <string.h>

// Runs short enough to count in bytes take a quarter of the instructions.
static unsigned count_bytes(const int8_t *values, size_t length) {
  enum { RUN = 128 };
  unsigned count = 0;
  for (; length >= RUN; length -= RUN, values += RUN) {
    uint8_t in_run = 0;
    for (int i = 0; i < RUN; i++) in_run += values[i] != 0;
    count += in_run;
  }
  for (size_t i = 0; i < length; i++) count += values[i] != 0;
  return count;
}

size_t count_weights(const Weights *weights) {
  const size_t stored = stored_count(weights);
  unsigned count = 0;
  if (storage_bytes(weights->storage) == 1) count = count_bytes(weights->values, stored);
  else if (weights->storage == STORED_INT16)
    for (size_t i = 0; i < stored; i++) count += ((const int16_t *)weights->values)[i] != 0;
  else if (weights->storage == STORED_FLOAT16)
    for (size_t i = 0; i < stored; i++) count += (((const uint16_t *)weights->values)[i] & 0x7fff) != 0;
  else
    for (size_t i = 0; i < stored; i++) count += ((const float *)weights->values)[i] != 0;
  return count;
}

bool allocate_quad_list(const Weights *weights, QuadList *list) {
  const size_t room = (size_t)divide_up(weights->channels, QUAD) * part_count(weights) + 1;
  uint32_t *quads = malloc(room * (sizeof *list->quads + sizeof *list->places));
  *list = (QuadList){quads ? (uint16_t *)(quads + room) : NULL, quads};
  return quads;
}

static int sum_bytes(const uint32_t *quads, int count) {
  uint32_t raised = 0;
  for (int i = 0; i < count; i++) {
    const uint32_t bytes = quads[i] ^ 0x80808080, pairs = (bytes & 0x00ff00ff) + (bytes >> 8 & 0x00ff00ff);
    raised += (pairs & 0xffff) + (pairs >> 16);
  }
  return (int)raised - 128 * QUAD * count;
}

static bool is_dense_in_quads(const Weights *weights) {
  return weights->storage == STORED_INT8 && !weights->row_starts && weights->channels % QUAD == 0;
}

static inline uint32_t quad_at(const Weights *weights, int start, int place) {
  uint32_t quad;
  memcpy(&quad, (const char *)weights->values + start + (size_t)place * QUAD, sizeof quad);
  return quad;
}

// Zeros fall at random, so this has no branch on them.
static int gather_quads(const Weights weights, int row, uint16_t *restrict places, uint32_t *restrict quads) {
  const int start = row_start(&weights, row), end = row_start(&weights, row + 1);
  int count = 0;
  if (is_dense_in_quads(&weights)) {
    size_t kept = 0;
    for (int place = 0; place < weights.channels / QUAD; place++)
      places[kept] = (uint16_t)place, kept += quad_at(&weights, start, place) != 0;
    for (size_t i = 0; i < kept; i++) quads[i] = quad_at(&weights, start, places[i]);
    return (int)kept;
  }
  for (int part = 0; part < part_count(&weights); part++) {
    uint32_t quad = 0;
    for (int i = start, last = -1; i < end; i++) {
      const int channel = channel_at(&weights, row, i);
      const bool is_next = channel >> 2 != last;
      count += is_next & (quad != 0);
      quads[count] = quad = (is_next ? 0 : quad) | (uint32_t)(uint8_t)part_at(&weights, i, part) << 8 * (channel & 3);
      places[count] = (uint16_t)(last = channel >> 2);
    }
    count += quad != 0;
  }
  return count;
}

int count_quads(const Weights *weights, int row, const QuadList *room) {
  if (is_stored_in_quads(weights)) return weights->row_starts[row + 1] - weights->row_starts[row];
  if (!is_dense_in_quads(weights)) return gather_quads(*weights, row, room->places, room->quads);
  int count = 0;
  for (int place = 0; place < weights->channels / QUAD; place++)
    count += quad_at(weights, row_start(weights, row), place) != 0;
  return count;
}

void list_quads(const Weights *weights, int row, QuadList *list) {
  if (is_stored_in_quads(weights)) {
    const int first = weights->row_starts[row], count = list->count = weights->row_starts[row + 1] - first;
    const int *restrict stored = weights->row_channels + first;
    uint16_t *restrict places = list->places;
    memcpy(list->quads, (const char *)weights->values + (size_t)first * QUAD, (size_t)count * QUAD);
    for (int i = 0; i < count; i++) places[i] = (uint16_t)stored[i];
  } else {
    list->count = gather_quads(*weights, row, list->places, list->quads);
  }
  list->sum = sum_bytes(list->quads, list->count);
}

bool open_csr(CsrWriter *writer, Pool *pool, Weights shape, size_t most) {
  *writer = (CsrWriter){shape, pool_allocate(pool, most * storage_bytes(shape.storage)),
                        POOL_ARRAY(pool, int, (size_t)shape.filters *shape.taps + 1), POOL_ARRAY(pool, int, most)};
  writer->weights.values = writer->values;
  writer->weights.row_starts = writer->row_starts;
  writer->weights.row_channels = writer->row_channels;
  writer->weights.count = writer->weights.block_shift = 0;
  return writer->values && writer->row_starts && writer->row_channels;
}

void copy_to_csr(CsrWriter *writer, const Weights *from, size_t index, int channel) {
  if (stored_value(from->values, from->storage, index) == 0) return;
  const size_t bytes = storage_bytes(from->storage), place = writer->weights.count++;
  memcpy(writer->values + place * bytes, (const char *)from->values + index * bytes, bytes);
  writer->row_channels[place] = channel;
}

void end_csr_row(CsrWriter *writer) { writer->row_starts[++writer->row_count] = (int)writer->weights.count; }

static size_t spread_bytes(const Weights *weights, int channels) {
  return channels *
         (sizeof(uint64_t) + (size_t)round_up(weights->taps * (has_int8_weights(weights) ? 1 : sizeof(float)), 2));
}

bool allocate_spreads(const Weights *weights, Spread *spreads, int count) {
  const int channels = round_up(weights->channels, QUAD);
  const size_t bytes = spread_bytes(weights, channels);
  char *memory = malloc(count * bytes);
  spreads[0].patterns = NULL;
  for (int i = 0; memory && i < count; i++)
    spreads[i] = (Spread){channels, memory + i * bytes + channels * sizeof(uint64_t), (void *)(memory + i * bytes)};
  return memory;
}

// This runs once for each weight at load time, so its two tests are made constants.
static inline __attribute__((always_inline)) int spread_rows(const Weights weights, int filter, int part,
                                                             const Spread spread, Storage storage, bool as_csr) {
  const float scale = storage == STORED_SCALED ? filter_scale(&weights, filter) : 1;
  int sum = 0;
  for (int tap = 0; tap < weights.taps; tap++) {
    const int row = filter * weights.taps + tap;
    const int start = row_start(&weights, row), end = row_start(&weights, row + 1);
    for (int i = start; i < end; i++) {
      const int channel = as_csr ? channel_at(&weights, row, i) : i - start, to = tap * spread.channels + channel;
      if (storage >= STORED_INT8) {
        const int8_t value = ((int8_t *)spread.values)[to] = part_at(&weights, i, part);
        spread.patterns[channel] |= (uint64_t)(value != 0) << tap;
        sum += value;
      } else {
        const float value = ((float *)spread.values)[to] = stored_value(weights.values, storage, i) * scale;
        spread.patterns[channel] |= (uint64_t)(value != 0) << tap;
      }
    }
  }
  return sum;
}

int spread_part(const Weights *weights, int filter, int part, const Spread *spread) {
  memset(spread->patterns, 0, spread_bytes(weights, spread->channels));
  if (filter >= weights->filters) return 0;
#define SPREAD(storage)                                                              \
  (weights->row_starts ? spread_rows(*weights, filter, part, *spread, storage, true) \
                       : spread_rows(*weights, filter, part, *spread, storage, false))
  if (weights->storage == STORED_INT8) return SPREAD(STORED_INT8);
  if (weights->storage == STORED_INT16) return SPREAD(STORED_INT16);
  if (weights->storage == STORED_SCALED) return SPREAD(STORED_SCALED);
  return weights->storage == STORED_FLOAT16 ? SPREAD(STORED_FLOAT16) : SPREAD(STORED_FLOAT32);
}
