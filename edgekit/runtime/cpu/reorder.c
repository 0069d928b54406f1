#include "reorder.h"

#include <stdlib.h>
#include <string.h>

#include "rows.h"

// Longer loops are too few, and their ends too cheap, to be worth telling apart.
enum { LONGEST_SORTED = 127, TASKS_PER_THREAD = 6 };

// Groups cost a copy of the panel each, so there are only as many as it takes to keep the threads evenly busy.
static int count_groups(int tiles, int quads, int threads) {
  int groups = 1;
  while (groups < min_int(threads, quads) && tiles * groups % threads && tiles * groups < TASKS_PER_THREAD * threads)
    groups++;
  return groups;
}

static void cut_groups(PackedLayer *packed, const PackedRows *rows) {
  const int filters = packed->layer.output.channels, per_row = packed->tiling.tile->filters;
  for (int group = 0, filter = 0; group < packed->groups; group++) {
    const char *share = rows->weights + rows->weight_bytes * group / packed->groups;
    while (filter < filters && rows->rows[filter / per_row].weights < share) filter += QUAD;
    packed->group_starts[group] = filter;
  }
  packed->group_starts[packed->groups] = round_up(filters, QUAD);
}

static int repeats(const PackedRow *row, int loop) { return min_int(row->codes[1 + loop], LONGEST_SORTED); }

// A stable counting sort, since qsort would take most of the load time.
static void sort_by_loop(const PackedRow *from, PackedRow *to, int count, int loop) {
  int starts[LONGEST_SORTED + 2] = {0};
  for (int i = 0; i < count; i++) starts[repeats(&from[i], loop) + 1]++;
  for (int length = 0; length < LONGEST_SORTED; length++) starts[length + 1] += starts[length];
  for (int i = 0; i < count; i++) to[starts[repeats(&from[i], loop)]++] = from[i];
}

static void write_packed_weights(PackedLayer *packed, const PackedRows *rows, PackedRow *sorted, PackedRow *spare) {
  const Tile *tile = packed->tiling.tile;
  uint16_t *codes = packed->codes;
  char *weights = packed->weights;
  for (int i = 0; i < packed->groups * packed->tiling.blocks; i++) {
    const int *bounds = packed->group_starts + i / packed->tiling.blocks;
    const PackedRow *block = rows->rows + i % packed->tiling.blocks * rows->per_block;
    int count = 0;
    for (int row = bounds[0] / tile->filters; row < min_int(bounds[1] / tile->filters, rows->per_block); row++)
      if (block[row].code_count) sorted[count++] = block[row];
    for (int loop = loop_count(tile) - 1; loop >= 0; loop--) {
      PackedRow *unsorted = sorted;
      sort_by_loop(unsorted, sorted = spare, count, loop);
      spare = unsorted;
    }
    packed->packed_weights[i] = (PackedWeights){codes, weights, count};
    for (const PackedRow *row = sorted; row < sorted + count; row++) {
      memcpy(codes, row->codes, row->code_count * sizeof *codes);
      memcpy(weights, row->weights, (size_t)row->weight_bytes);
      codes += row->code_count;
      weights += row->weight_bytes;
    }
  }
}

bool reorder_rows(Pool *pool, PackedLayer *packed, const Variant *variant, const Weights *weights, int threads) {
  const Tiling *tiling = &packed->tiling;
  PackedRows rows;
  PackedRow *room = NULL;
  if (encode_rows(packed, variant, weights, &rows)) {
    packed->groups =
        count_groups(tiling->tiles_down * tiling->tiles_across, divide_up(weights->filters, QUAD), threads);
    packed->group_starts = POOL_ARRAY(pool, int, packed->groups + 1);
    packed->packed_weights = POOL_ARRAY(pool, PackedWeights, packed->groups * tiling->blocks);
    // The loops read one code ahead.
    packed->codes = POOL_ARRAY(pool, uint16_t, rows.code_count + 1);
    packed->weights = pool_allocate(pool, rows.weight_bytes);
    room = malloc(2 * rows.per_block * sizeof *room);
  }
  const bool has_memory = room && packed->group_starts && packed->packed_weights && packed->codes && packed->weights;
  if (has_memory) {
    cut_groups(packed, &rows);
    write_packed_weights(packed, &rows, room, room + rows.per_block);
  }
  free(room);
  free_rows(&rows);
  return has_memory;
}
