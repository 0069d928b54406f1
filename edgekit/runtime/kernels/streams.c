#include "streams.h"

#include <stdlib.h>
#include <string.h>

#include "runs.h"

// Longer loops are too few, and their ends too cheap, to be worth telling apart.
enum { LONGEST_SORTED = 127, TASKS_PER_THREAD = 6 };

// Groups cost a copy of the window each, so there are only as many as it takes to keep the threads evenly busy.
static int count_groups(int tiles, int quads, int threads) {
  int groups = 1;
  while (groups < min_int(threads, quads) && tiles * groups % threads && tiles * groups < TASKS_PER_THREAD * threads)
    groups++;
  return groups;
}

static void cut_groups(PackedLayer *packed, const Runs *runs) {
  const int filters = packed->layer.output.channels, per_run = packed->tiling.tile->filters;
  for (int group = 0, filter = 0; group < packed->groups; group++) {
    const char *share = runs->weights + runs->weight_bytes * group / packed->groups;
    while (filter < filters && runs->runs[filter / per_run].weights < share) filter += QUAD;
    packed->group_starts[group] = filter;
  }
  packed->group_starts[packed->groups] = round_up(filters, QUAD);
}

static int repeats(const Run *run, int loop) { return min_int(run->codes[1 + loop], LONGEST_SORTED); }

// A stable counting sort, since qsort would take most of the load time.
static void sort_by_loop(const Run *from, Run *to, int count, int loop) {
  int starts[LONGEST_SORTED + 2] = {0};
  for (int i = 0; i < count; i++) starts[repeats(&from[i], loop) + 1]++;
  for (int length = 0; length < LONGEST_SORTED; length++) starts[length + 1] += starts[length];
  for (int i = 0; i < count; i++) to[starts[repeats(&from[i], loop)]++] = from[i];
}

static void write_streams(PackedLayer *packed, const Runs *runs, Run *sorted, Run *spare) {
  const Tile *tile = packed->tiling.tile;
  uint16_t *codes = packed->codes;
  char *weights = packed->weights;
  for (int i = 0; i < packed->groups * packed->tiling.blocks; i++) {
    const int *bounds = packed->group_starts + i / packed->tiling.blocks;
    const Run *block = runs->runs + i % packed->tiling.blocks * runs->per_block;
    int count = 0;
    for (int run = bounds[0] / tile->filters; run < min_int(bounds[1] / tile->filters, runs->per_block); run++)
      if (block[run].code_count) sorted[count++] = block[run];
    for (int loop = loop_count(tile) - 1; loop >= 0; loop--) {
      Run *unsorted = sorted;
      sort_by_loop(unsorted, sorted = spare, count, loop);
      spare = unsorted;
    }
    packed->streams[i] = (Stream){codes, weights, count};
    for (const Run *run = sorted; run < sorted + count; run++) {
      memcpy(codes, run->codes, run->code_count * sizeof *codes);
      memcpy(weights, run->weights, (size_t)run->weight_bytes);
      codes += run->code_count;
      weights += run->weight_bytes;
    }
  }
}

bool pack_streams(PackedLayer *packed, const Variant *variant, const Weights *weights, int threads) {
  const Tiling *tiling = &packed->tiling;
  Runs runs;
  Run *room = NULL;
  if (encode_runs(packed, variant, weights, &runs)) {
    packed->groups =
        count_groups(tiling->tiles_down * tiling->tiles_across, divide_up(weights->filters, QUAD), threads);
    packed->group_starts = malloc((packed->groups + 1) * sizeof(int));
    packed->streams = malloc((size_t)packed->groups * tiling->blocks * sizeof(Stream));
    // The loops read one code ahead.
    packed->codes = calloc(runs.code_count + 1, sizeof(uint16_t));
    packed->weights = malloc(runs.weight_bytes);
    room = malloc(2 * runs.per_block * sizeof *room);
  }
  const bool has_memory = room && packed->group_starts && packed->streams && packed->codes && packed->weights;
  if (has_memory) {
    cut_groups(packed, &runs);
    write_streams(packed, &runs, room, room + runs.per_block);
  }
  free(room);
  free_runs(&runs);
  return has_memory;
}
