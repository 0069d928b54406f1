#include "packing.h"

#include <stdlib.h>
#include <string.h>

#include "forms.h"

enum { SIDE = 3, SHAPE_COUNT = 1 << MAX_TAPS };

// A shape's form, and which of the kernel's taps each of the form's taps is.
typedef struct {
  uint8_t form;
  uint8_t taps[FORM_TAPS];
} Fit;

// One filter's kernels in one block.
typedef struct {
  int filter;
  int first_kernel, end_kernel;
  int counts[FORM_COUNT];
} Run;

typedef struct {
  const PackedConv *packed;
  const Filters *filters;
  Fit fits[SHAPE_COUNT];
  int tap_slots[MAX_TAPS];
  uint16_t *codes;
  float *weights;
} Packer;

// Tries every placement of the two strokes of every form, and notes the shapes that result.
static void fit_shapes(Slide slide, Fit *fits) {
  for (int shape = 0; shape < SHAPE_COUNT; shape++) fits[shape].form = LOOSE_FORM;
  // With a stride, neighbouring outputs have no loads to share.
  if (slide.height != SIDE || slide.stride_y != 1 || slide.stride_x != 1) return;
  for (int form = 0; form < LOOSE_FORM; form++)
    for (int placement = 0; placement < MAX_TAPS * MAX_TAPS; placement++) {
      Fit fit = {.form = (uint8_t)form};
      unsigned shape = 0;
      for (int i = 0; i < FORM_TAPS; i++) {
        const int anchor = FORMS[form].taps[i].stroke ? placement / MAX_TAPS : placement % MAX_TAPS;
        const int y = anchor / SIDE + FORMS[form].taps[i].y, x = anchor % SIDE + FORMS[form].taps[i].x;
        fit.taps[i] = (uint8_t)(y * SIDE + x);
        if (y < SIDE && x < SIDE) shape |= 1u << fit.taps[i];
      }
      if (__builtin_popcount(shape) == FORM_TAPS && fits[shape].form == LOOSE_FORM) fits[shape] = fit;
    }
}

static Run next_run(const Packer *packer, int filter, int first_kernel, int end_channel) {
  Run run = {filter, first_kernel, first_kernel, {0}};
  int loose_taps = 0;
  for (; run.end_kernel < packer->filters->first[filter + 1]; run.end_kernel++) {
    const Kernel *kernel = &packer->filters->kernels[run.end_kernel];
    if (kernel->channel >= end_channel) break;
    const int form = packer->fits[kernel->shape].form;
    if (form == LOOSE_FORM) loose_taps += __builtin_popcount(kernel->shape);
    else run.counts[form]++;
  }
  run.counts[LOOSE_FORM] = divide_up(loose_taps, FORM_TAPS);
  return run;
}

static int compare_runs(const void *left, const void *right) {
  const Run *a = left, *b = right;
  for (int form = 0; form < FORM_COUNT; form++)
    if (a->counts[form] != b->counts[form]) return b->counts[form] - a->counts[form];
  return a->filter - b->filter;
}

static void write_tap(Packer *packer, const Kernel *kernel, int tap, bool starts_stroke) {
  const Tiling *tiling = &packer->packed->tiling;
  const int slot =
      kernel->channel % tiling->block_channels * tiling->window.vectors_per_channel + packer->tap_slots[tap];
  if (starts_stroke) *packer->codes++ = (uint16_t)(slot * tiling->input.lanes * (int)sizeof(float));
  *packer->weights++ = kernel->weights[tap];
}

static void write_run(Packer *packer, const Run *run) {
  const Kernel *first = packer->filters->kernels + run->first_kernel, *end = packer->filters->kernels + run->end_kernel;
  *packer->codes++ = (uint16_t)run->filter;
  for (int form = 0; form < FORM_COUNT; form++) *packer->codes++ = (uint16_t)run->counts[form];

  for (int form = 0; form < LOOSE_FORM; form++)
    for (const Kernel *kernel = first; kernel < end; kernel++) {
      const Fit *fit = &packer->fits[kernel->shape];
      for (int i = 0; i < FORM_TAPS && fit->form == form; i++)
        write_tap(packer, kernel, fit->taps[i], !FORMS[form].taps[i].y && !FORMS[form].taps[i].x);
    }

  int loose_taps = 0;
  for (const Kernel *kernel = first; kernel < end; kernel++)
    for (int tap = 0; tap < MAX_TAPS && packer->fits[kernel->shape].form == LOOSE_FORM; tap++)
      if (kernel->shape >> tap & 1) {
        write_tap(packer, kernel, tap, true);
        loose_taps++;
      }
  for (; loose_taps % FORM_TAPS; loose_taps++) {
    packer->codes[0] = packer->codes[-1];
    packer->codes++;
    *packer->weights++ = 0;
  }
}

// `runs` has room for each filter, and `cursors` holds each filter's first kernel that is not yet written.
static Stream write_stream(Packer *packer, int group, int block, Run *runs, int *cursors) {
  const PackedConv *packed = packer->packed;
  Stream stream = {packer->codes, packer->weights, 0};
  for (int filter = packed->group_starts[group]; filter < packed->group_starts[group + 1]; filter++) {
    const Run run = next_run(packer, filter, cursors[filter], (block + 1) * packed->tiling.block_channels);
    cursors[filter] = run.end_kernel;
    // The first block sets the sums, so it lists even the filters that have nothing in it.
    if (block == 0 || run.end_kernel > run.first_kernel) runs[stream.filters++] = run;
  }
  qsort(runs, (size_t)stream.filters, sizeof *runs, compare_runs);
  for (int i = 0; i < stream.filters; i++) write_run(packer, &runs[i]);
  return stream;
}

// Groups cost a copy of the window each, so there are only as many as it takes to keep the threads evenly busy.
static int count_groups(int tiles, int filters, int threads) {
  int groups = 1;
  while (groups < min_int(threads, filters) && tiles * groups % threads && tiles * groups < 6 * threads) groups++;
  return groups;
}

static void cut_groups(PackedConv *packed, const Filters *filters) {
  const int count = packed->conv.output.channels;
  for (int group = 0, filter = 0; group < packed->groups; group++) {
    while ((int64_t)filters->first[filter] * packed->groups < (int64_t)filters->first[count] * group) filter++;
    packed->group_starts[group] = filter;
  }
  packed->group_starts[packed->groups] = count;
}

PackedConv *pack_conv(const Conv *conv, const Tiling *tiling, const Filters *filters, int threads) {
  PackedConv *packed = malloc(sizeof *packed);
  if (!packed) return NULL;
  const int count = conv->output.channels;
  *packed = (PackedConv){
      *conv,
      *tiling,
      .tiles_down = divide_up(tiling->output.patch_height, tiling->tile->height),
      .tiles_across = divide_up(tiling->output.patch_width, tiling->tile->width),
      .blocks = divide_up(conv->input.channels, tiling->block_channels),
  };
  packed->groups = count_groups(packed->tiles_down * packed->tiles_across, count, threads);

  // Upper bounds, of which the unused ends are never touched.
  const size_t most_runs = (size_t)count * packed->blocks;
  size_t most_taps = most_runs * (FORM_TAPS - 1);
  for (int k = 0; k < filters->first[count]; k++) most_taps += __builtin_popcount(filters->kernels[k].shape);
  packed->codes = malloc((most_runs * (1 + FORM_COUNT) + most_taps) * sizeof(uint16_t));
  packed->weights = malloc(most_taps * sizeof(float));
  packed->group_starts = malloc((packed->groups + 1) * sizeof(int));
  packed->streams = malloc((size_t)packed->groups * packed->blocks * sizeof(Stream));
  packed->bias = malloc(count * sizeof(float));
  Run *runs = malloc(count * sizeof *runs);
  int *cursors = malloc(count * sizeof *cursors);

  if (packed->codes && packed->weights && packed->group_starts && packed->streams && packed->bias && runs && cursors) {
    Packer packer = {packed, filters, .codes = packed->codes, .weights = packed->weights};
    const Slide slide = conv->slide;
    fit_shapes(slide, packer.fits);
    for (int tap = 0; tap < slide.height * slide.width; tap++)
      packer.tap_slots[tap] = window_slot(&tiling->window, slide, tap / slide.width, tap % slide.width);
    memcpy(packed->bias, filters->bias, count * sizeof(float));
    memcpy(cursors, filters->first, count * sizeof(int));
    cut_groups(packed, filters);
    for (int i = 0; i < packed->groups * packed->blocks; i++)
      packed->streams[i] = write_stream(&packer, i / packed->blocks, i % packed->blocks, runs, cursors);
  } else {
    free_packed_conv(packed);
    packed = NULL;
  }
  free(runs);
  free(cursors);
  return packed;
}

void free_packed_conv(PackedConv *packed) {
  if (!packed) return;
  free(packed->codes);
  free(packed->weights);
  free(packed->group_starts);
  free(packed->streams);
  free(packed->bias);
  free(packed);
}
