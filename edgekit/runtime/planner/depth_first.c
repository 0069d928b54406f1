#include "depth_first.h"

#include "buffers.h"
#include "clock.h"
#include "cpu/packing.h"

// For each vector of a wide tensor: expanding it again, and writing it to the shared cache and reading it back. Tensors
// that outgrow that too take several times as long.
static const double EXPANSION_COST = 14, SHARED_CACHE_COST = 3, MEMORY_COST = 16;
static const double SHARED_CACHE_BYTES = 4 << 20;

static int ring_rows(const Kernel *middle, int band_rows) {
  return (band_rows - 1) * middle->layer.slide.stride_y + reach_down(middle->layer.slide);
}

static int wide_units(const Kernel *middle) {
  return unit_count(middle->layer.output.channels, is_int8(&middle->layer));
}

static size_t row_bytes(const Kernel *middle, Layout layout) {
  return (size_t)layout.patch_width * wide_units(middle) * middle->variant->vector_bytes;
}

static double wide_bytes(const Kernel *middle) {
  const Tiling *tiling = &middle->tiling;
  return (double)(row_bytes(middle, tiling->input) * tiling->input.patch_height +
                  row_bytes(middle, tiling->output) * tiling->output.patch_height);
}

static bool outgrows_cache(const Kernel *middle) {
  return wide_bytes(middle) > (double)private_cache_bytes(middle->variant);
}

static double whole_tensor_cost(const Kernel *middle) {
  return SHARED_CACHE_COST + MEMORY_COST * max_double(0, 1 - SHARED_CACHE_BYTES / wide_bytes(middle));
}

// Of the expansion's rows. With one patch from top to bottom, the rows beyond the ends are padding.
static double repeated_share(const Kernel *middle, int tasks) {
  const Layout layout = middle->tiling.input;
  const int overlap = max_int(0, reach_down(middle->layer.slide) - middle->layer.slide.stride_y);
  return (double)overlap * (tasks - (layout.grid_height == 1)) / layout.patch_height;
}

static double far_share(const Kernel *middle) {
  const double bytes = (double)(row_bytes(middle, middle->tiling.input) * ring_rows(middle, 1) +
                                row_bytes(middle, middle->tiling.output));
  return max_double(0, 1 - (double)private_cache_bytes(middle->variant) / 2 / bytes);
}

static double ring_cost(const Kernel *middle, int tasks) {
  return repeated_share(middle, tasks) * EXPANSION_COST + far_share(middle) * SHARED_CACHE_COST;
}

double memory_cost(const Kernel *kernel) {
  if (kernel->node->kind != OP_depthwise || !outgrows_cache(kernel)) return 0;
  return patch_vectors(kernel, kernel->tiling.input) *
         (ring_cost(kernel, 1) < whole_tensor_cost(kernel) ? ring_cost(kernel, 1) : whole_tensor_cost(kernel));
}

static Kernel *expansion_of(Kernel *kernels, const Kernel *middle, const bool *is_taken, int tasks) {
  const Tensor *wide = kernel_input(middle);
  if (middle->node->kind != OP_depthwise || !is_private(wide) || wide->producer == NO_NODE) return NULL;
  Kernel *expansion = &kernels[wide->producer];
  const Tile *tile = expansion->tiling.tile;
  const bool fits = tile && tile->height == 1 && same_layout(expansion->tiling.result, middle->tiling.input);
  return fits && !is_taken[wide->producer] && ring_cost(middle, tasks) < whole_tensor_cost(middle) ? expansion : NULL;
}

static Kernel *projection_of(Kernel *kernels, const Kernel *middle, const bool *is_taken) {
  const Tensor *wide = kernel_output(middle);
  if (!is_private(wide) || is_taken[wide->last_reader]) return NULL;
  Kernel *projection = &kernels[wide->last_reader];
  const Tile *tile = projection->tiling.tile;
  const bool fits = tile && tile->loop == LOOP_DIRECT && same_layout(projection->tiling.input, middle->tiling.result);
  return fits && kernel_input(projection) == wide ? projection : NULL;
}

// Of the members' loops for each position, which shorter tiles make dearer.
static double band_cost(const Chain *chain, int rows) {
  const Kernel *middle = chain->kernels[MIDDLE];
  double cost = 1.0 / (rows * middle->tiling.output.patch_width), bytes = 0;
  for (int member = EXPANSION; member <= PROJECTION; member += PROJECTION - EXPANSION) {
    const Kernel *kernel = chain->kernels[member];
    if (!kernel) continue;
    const Layout layout = kernel->tiling.output;
    const int positions = rows * layout.patch_width * (member == EXPANSION ? middle->layer.slide.stride_y : 1);
    if (kernel->tiling.tile->loop == LOOP_DIRECT)
      cost += (double)divide_up(positions, kernel->tiling.tile->width) / positions;
    bytes += (double)row_bytes(middle, layout) * (member == EXPANSION ? ring_rows(middle, rows) : rows);
  }
  // An int8 depthwise layer does two rows for little more than one.
  if (pairs_rows(&middle->layer)) cost += 0.15 * (rows % 2) / rows;
  return cost + 0.2 * bytes / (double)private_cache_bytes(middle->variant);
}

static void size_bands(Chain *chain, int threads) {
  Kernel *middle = chain->kernels[MIDDLE];
  const int most_rows = min_int(2 * MAX_DIRECT_WIDTH, divide_up(middle->tiling.output.patch_height, threads));
  chain->band_rows = 1;
  for (int rows = 2; rows <= most_rows; rows++)
    if (band_cost(chain, rows) < band_cost(chain, chain->band_rows)) chain->band_rows = rows;
  const int vector_bytes = middle->variant->vector_bytes, units = wide_units(middle);
  if (chain->kernels[EXPANSION]) {
    middle->ring_rows = ring_rows(middle, chain->band_rows);
    chain->ring_plane = plane_bytes((size_t)middle->ring_rows * middle->tiling.input.patch_width, vector_bytes);
  }
  if (chain->kernels[PROJECTION])
    chain->band_plane = plane_bytes((size_t)chain->band_rows * middle->tiling.output.patch_width, vector_bytes);
  chain->band_offset = MAX_VECTOR_BYTES + footprint(chain->ring_plane * units);
  chain->scratch_offset = chain->band_offset + footprint(chain->band_plane * units);
}

bool find_chain(Kernel *kernels, int number, const bool *is_taken, int threads, Chain *chain) {
  Kernel *middle = &kernels[number];
  if (!middle->method->run_rows || middle->tiling.tile || !outgrows_cache(middle)) return false;
  const int height = middle->tiling.output.patch_height;
  // Rows that do not share out evenly would leave a thread idle.
  if (round_up(height, threads) > 1.15 * height) return false;
  *chain =
      (Chain){{expansion_of(kernels, middle, is_taken, threads), middle, projection_of(kernels, middle, is_taken)}};
  if (!chain->kernels[EXPANSION] && !chain->kernels[PROJECTION]) return false;
  size_bands(chain, threads);
  // Short tasks let a fast core help a slow one. A helper starts the ring anew, so they are no shorter than that.
  const int overlap = chain->kernels[EXPANSION] ? reach_down(middle->layer.slide) : 1;
  const int bands = divide_up(divide_up(height, threads), chain->band_rows);
  chain->tasks_per_share = threads == 1 ? 1 : divide_up(bands, divide_up(overlap, chain->band_rows));
  chain->tasks = threads * chain->tasks_per_share;
  for (int member = 0; member < CHAIN_LENGTH; member++)
    if (chain->kernels[member]) chain->kernels[member]->threads = 1;
  return true;
}

typedef struct {
  const Chain *chain;
  Operands operands[CHAIN_LENGTH];
  char *scratch;
  double *milliseconds;
} Bands;

// Where an image would start that has this row at that address. Only the rows that are there are touched.
static char *origin(char *address, const Kernel *kernel, int row) {
  const size_t offset = (size_t)row * kernel->tiling.output.patch_width * kernel->variant->vector_bytes;
  return (char *)((uintptr_t)address - offset);
}

static void run_member(const Bands *bands, int member, int first, int end) {
  const Kernel *kernel = bands->chain->kernels[member];
  const double start = bands->milliseconds ? now_milliseconds() : 0;
  kernel->method->run_rows(kernel, &bands->operands[member], first, end, bands->scratch + bands->chain->scratch_offset);
  if (bands->milliseconds) bands->milliseconds[member] += now_milliseconds() - start;
}

// In runs that go round neither the ring's end nor the patch's.
static void expand_lines(Bands *bands, int line, int end) {
  const Kernel *expansion = bands->chain->kernels[EXPANSION], *middle = bands->chain->kernels[MIDDLE];
  const Cover *covers = ((const PackedLayer *)middle->packed)->rows.covers;
  const int height = expansion->tiling.output.patch_height, ring = middle->ring_rows;
  for (int count; line < end; line += max_int(count, 1)) {
    const int position = line - middle->layer.slide.pad_top, row = position - floor_divide(position, height) * height;
    const int most = min_int(end - line, min_int(height - row, ring - line % ring));
    for (count = 0; count < most && covers[line + count] != NONE_INSIDE;) count++;
    if (!count) continue;
    bands->operands[EXPANSION].output.data = origin(bands->operands[MIDDLE].input.data, expansion, row);
    bands->operands[EXPANSION].output.data +=
        (size_t)(line % ring) * middle->tiling.input.patch_width * middle->variant->vector_bytes;
    run_member(bands, EXPANSION, row, row + count);
  }
}

// Each thread has an equal share of the rows, which its tasks cut at whole bands.
static int first_row_of(const Chain *chain, int task) {
  const int height = chain->kernels[MIDDLE]->tiling.output.patch_height, parts = chain->tasks_per_share;
  const int share = task / parts, start = share_start(height, share, chain->tasks / parts);
  const int bands = divide_up(share_start(height, share + 1, chain->tasks / parts) - start, chain->band_rows);
  return start + chain->band_rows * share_start(bands, task % parts, parts);
}

void run_chain(const Chain *chain, const Operands *operands, int task, int *next_row, char *scratch,
               double *milliseconds) {
  const Kernel *middle = chain->kernels[MIDDLE];
  Bands bands = {chain, {operands[EXPANSION], operands[MIDDLE], operands[PROJECTION]}, scratch, milliseconds};
  if (chain->kernels[EXPANSION])
    bands.operands[EXPANSION].output = bands.operands[MIDDLE].input =
        (View){scratch + MAX_VECTOR_BYTES, (ptrdiff_t)chain->ring_plane};
  const int stride = middle->layer.slide.stride_y, first = first_row_of(chain, task),
            end = first_row_of(chain, task + 1);
  if (first == end) return;
  int expanded = first && first == *next_row ? (first - 1) * stride + reach_down(middle->layer.slide) : 0;
  *next_row = end;
  for (int row = first; row < end; row += chain->band_rows) {
    const int band_end = min_int(row + chain->band_rows, end),
              needed = (band_end - 1) * stride + reach_down(middle->layer.slide);
    if (chain->kernels[EXPANSION]) expand_lines(&bands, max_int(expanded, row * stride), needed);
    expanded = needed;
    if (chain->kernels[PROJECTION])
      bands.operands[MIDDLE].output = bands.operands[PROJECTION].input =
          (View){origin(scratch + chain->band_offset, middle, row), (ptrdiff_t)chain->band_plane};
    run_member(&bands, MIDDLE, row, band_end);
    if (chain->kernels[PROJECTION]) run_member(&bands, PROJECTION, row, band_end);
  }
}
