#include "source.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char COMMON_SOURCE[] = {
#embed "kernels.cl" suffix(, 0)
};

typedef struct {
  char *characters;
  size_t length;
  bool has_failed;
} Text;

__attribute__((format(printf, 2, 3))) static void append(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *longer = realloc(text->characters, text->length + length + 1);
  text->has_failed |= !longer;
  if (!longer) return;
  va_start(arguments, format);
  vsnprintf(longer + text->length, length + 1, format, arguments);
  va_end(arguments);
  text->characters = longer;
  text->length += length;
}

// Macros of kernels.cl.
static const char *const BODIES[] = {
    [GPU_MAX_POOL] = "POOL(false)",    [GPU_AVERAGE_POOL] = "POOL(true)", [GPU_BILINEAR] = "BILINEAR",
    [GPU_COPY_PLANES] = "COPY_PLANES", [GPU_GATHER] = "GATHER",           [GPU_MEAN] = "MEAN",
    [GPU_TO_FLAT] = "TO_FLAT",         [GPU_MATRIX] = "MATRIX",           [GPU_SPARSE_MATRIX] = "SPARSE_MATRIX",
    [GPU_SOFTMAX] = "SOFTMAX",         [GPU_COPY_BOX] = "COPY_BOX",       [GPU_TO_PLANES] = "TO_PLANES",
};

// A function's reference is an expression of OpenCL's vectors too.
#define FUNCTION(name, role, code, cost, reference, ...) #reference,
static const char *const EXPRESSIONS[] = {
#include "ops/functions/all.h"
};
#undef FUNCTION

// All that a kernel's text depends on. It has only ints, so that memcmp can compare two.
typedef struct {
  GpuKernel kernel;
  struct {
    FunctionId function;
    Broadcast broadcast;
  } steps[MAX_STEPS];
  int step_count;
  // For a generated one.
  Slide slide;
  int rows, pools, pitch;
  Loops loops;
} Recipe;

// Which pixel a tile's output reads for a tap, counted from the start of the tile's first vector of input.
static int input_column(Slide slide, int tap, int output) {
  return output * slide.stride_x + tap % slide.width * slide.dilation_x + round_up(slide.pad_left, LANES) -
         slide.pad_left;
}

// The row of the tile that reads this row of input through the tap, or -1.
static int output_row(Slide slide, int tap, int rows, int input_row) {
  const int distance = input_row - tap / slide.width * slide.dilation_y;
  return distance >= 0 && distance % slide.stride_y == 0 && distance / slide.stride_y < rows ? distance / slide.stride_y
                                                                                             : -1;
}

static int input_rows(Slide slide, int rows) { return (rows - 1) * slide.stride_y + reach_down(slide); }

// One bit for each.
static unsigned vectors_of_row(Slide slide, uint64_t taps, int rows, int input_row) {
  unsigned vectors = 0;
  for (int tap = 0; tap < tap_count(slide); tap++)
    for (int lane = 0; taps >> tap & 1 && output_row(slide, tap, rows, input_row) >= 0 && lane < LANES; lane++)
      vectors |= 1u << input_column(slide, tap, lane) / LANES;
  return vectors;
}

int count_reads(Slide slide, uint64_t taps, int rows) {
  int reads = 0;
  for (int row = 0; row < input_rows(slide, rows); row++)
    reads += __builtin_popcount(vectors_of_row(slide, taps, rows, row));
  return reads;
}

static void write_product(Text *out, Slide slide, int tap, int filter, int row, int input_row, int weight) {
  append(out, "    sum%d_%d += w%d.s%d * (real4)(", filter, row, weight / LANES, weight % LANES);
  for (int lane = 0; lane < LANES; lane++) {
    const int column = input_column(slide, tap, lane);
    append(out, "v%d_%d.s%d%s", input_row, column / LANES, column % LANES, lane < LANES - 1 ? ", " : ");\n");
  }
}

// Adds one channel's taps to the tile, from the vector `at` on. Each input is read once, and serves every tap, row and
// filter from a register. The weights lie from lane `first_weight` of the vector `step` on, by tap and then by filter.
static void write_taps(Text *out, const Recipe *recipe, uint64_t taps, int first_weight) {
  const Slide slide = recipe->slide;
  const int filters = filters_of_unit(recipe->kernel);
  uint64_t loaded = 0;
  for (int input_row = 0; input_row < input_rows(slide, recipe->rows); input_row++) {
    for (unsigned rest = vectors_of_row(slide, taps, recipe->rows, input_row); rest; rest &= rest - 1)
      append(out, "    const real4 v%d_%d = read4(input, at + %d);\n", input_row, __builtin_ctz(rest),
             input_row * recipe->pitch + __builtin_ctz(rest));
    int weight = first_weight;
    for (uint64_t rest = taps; rest; rest &= rest - 1, weight += filters) {
      const int tap = __builtin_ctzll(rest), row = output_row(slide, tap, recipe->rows, input_row);
      if (row < 0) continue;
      if (!(loaded >> weight / LANES & 1))
        append(out, "    const real4 w%d = load4(weights, step + %d);\n", weight / LANES, weight / LANES);
      loaded |= 1ull << weight / LANES;
      for (int filter = 0; filter < filters; filter++)
        write_product(out, slide, tap, filter, row, input_row, weight + filter);
    }
  }
}

// With few sums, each multiply-add would wait for the one before it. So there each step starts from zero.
static void write_sparse_loops(Text *out, const Recipe *recipe) {
  const int fresh_sums = recipe->rows <= 2 ? recipe->rows : 0;
  for (int loop = 0; loop < LOOP_COUNT; loop++) {
    if (!recipe->loops.taps[loop]) continue;
    const int offsets = is_column_loop(loop) ? LANES : 1;
    append(out, "  for (int n = lengths[%d]; n > 0; n--, step += group, offsets += %d * group) {\n", loop, offsets);
    if (is_column_loop(loop)) append(out, "    const int4 places = corner + vload4(member, offsets);\n");
    for (int row = 0; row < fresh_sums; row++)
      append(out, "    const real4 earlier%d = sum0_%d;\n    sum0_%d = 0;\n", row, row, row);
    for (int i = 0; i < offsets; i++) {
      if (is_column_loop(loop)) append(out, "   {const int at = places.s%d;\n", i);
      else append(out, "   {const int at = corner + offsets[member];\n");
      write_taps(out, recipe, recipe->loops.taps[loop], i);
      append(out, "   }\n");
    }
    for (int row = 0; row < fresh_sums; row++) append(out, "    sum0_%d += earlier%d;\n", row, row);
    append(out, "  }\n");
  }
}

static void write_dense_loop(Text *out, const Recipe *recipe) {
  const int taps = tap_count(recipe->slide);
  if (recipe->kernel == GPU_DEPTHWISE)
    append(out, "  {const int at = corner + unit * from.plane, step = unit * %d;\n", divide_up(taps, LANES));
  else
    append(out,
           "  for (int n = from.channels, at = corner, step = unit * n * %d; n > 0; n--, at += from.plane, step += "
           "%d) {\n",
           taps, taps);
  write_taps(out, recipe, (1ull << taps) - 1, 0);
  append(out, "  }\n");
}

static void write_convolution(Text *out, const Recipe *recipe) {
  const int filters = filters_of_unit(recipe->kernel);
  append(out, "  FIND_TILE(%d, %d);\n", recipe->rows, filters);
  append(out, "  const int corner = from.origin + y * %d * from.pitch + x * %d;\n", recipe->slide.stride_y,
         recipe->slide.stride_x);
  if (recipe->kernel == GPU_SPARSE) append(out, "  FIND_FILTER_GROUP(%d);\n", LOOP_COUNT);
  else append(out, "  const int filter = unit * %d;\n", filters);
  for (int filter = 0; filter < filters; filter++)
    for (int row = 0; row < recipe->rows; row++)
      append(out, "  real4 sum%d_%d = (real4)((real)bias[filter + %d]);\n", filter, row, filter);
  if (recipe->kernel == GPU_SPARSE) write_sparse_loops(out, recipe);
  else write_dense_loop(out, recipe);
  for (int filter = 0; filter < filters; filter++)
    for (int row = 0; row < recipe->rows; row += 1 + recipe->pools) {
      if (recipe->pools) append(out, "  put_pooled(sum%d_%d, sum%d_%d", filter, row, filter, row + 1);
      else append(out, "  put(sum%d_%d", filter, row);
      append(out, ", filter + %d, y + %d);\n", filter, row);
    }
}

// Defines `finish` and `operand_at` for the kernel that follows.
static void write_epilogue(Text *out, const Recipe *recipe, const char *name) {
  const char *reader = "no_operand";
  append(out, "\nfloat4 finish_%s(float4 x, float4 operand, float16 numbers) {\n", name);
  for (int i = 0; i < recipe->step_count; i++) {
    const Broadcast broadcast = recipe->steps[i].broadcast;
    if (broadcast == BY_VALUE) append(out, "#define a ((float4)numbers.s%x)\n", 2 * i);
    else append(out, "#define a operand\n");
    append(out, "#define b ((float4)numbers.s%x)\n  x = %s;\n#undef a\n#undef b\n", 2 * i + 1,
           EXPRESSIONS[recipe->steps[i].function]);
    if (broadcast != BY_VALUE) reader = broadcast == PER_CHANNEL ? "channel_operand" : "pixel_operand";
  }
  append(out, "  return x;\n}\n#define finish finish_%s\n#define operand_at %s\n", name, reader);
}

static void write_kernel(Text *out, const Recipe *recipe, const char *name) {
  const GpuKernel kernel = recipe->kernel;
  const char *input = is_generated(kernel) ? "Source" : reads_flat(kernel) ? "Flat" : "Planes";
  write_epilogue(out, recipe, name);
  append(out, "__kernel void %s(ARGUMENTS(%s, %s)) {\n", name, input, writes_flat(kernel) ? "float" : "stored");
  if (is_generated(kernel)) write_convolution(out, recipe);
  else append(out, "  %s;\n", BODIES[kernel]);
  append(out, "}\n#undef finish\n#undef operand_at\n");
}

static Recipe recipe_of(const Schedule *schedule, const GpuStep *step) {
  Recipe recipe = {step->tiling.kernel, .step_count = step->epilogue.count};
  for (int i = 0; i < recipe.step_count; i++) {
    recipe.steps[i].function = step->epilogue.steps[i].function;
    recipe.steps[i].broadcast = step->epilogue.steps[i].broadcast;
  }
  if (!is_generated(recipe.kernel)) return recipe;
  recipe.slide = step->layer.slide, recipe.rows = step->tiling.rows, recipe.pools = step->layer.pools;
  // The rest of the padding only moves the origin.
  recipe.slide.pad_top = 0;
  recipe.slide.pad_left %= LANES;
  if (recipe.kernel == GPU_SPARSE) recipe.loops = step->statistics.loops;
  // As a constant, it spares each load the arithmetic for its address.
  recipe.pitch = schedule->frames[schedule->values[step->input].frame].pitch;
  return recipe;
}

static int first_with_recipe(const Schedule *schedule, const Recipe *recipe) {
  for (int i = 0;; i++) {
    const Recipe other = recipe_of(schedule, &schedule->steps[i]);
    if (!memcmp(&other, recipe, sizeof other)) return i;
  }
}

char *write_source(const Schedule *schedule, Label *names) {
  Text *out = &(Text){0};
  append(out, "%s", COMMON_SOURCE);
  for (int i = 0; i < schedule->step_count; i++) {
    const Recipe recipe = recipe_of(schedule, &schedule->steps[i]);
    const int first = first_with_recipe(schedule, &recipe);
    snprintf(names[i].text, sizeof names[i].text, "step%d", first);
    if (first == i) write_kernel(out, &recipe, names[i].text);
  }
  if (!out->has_failed) return out->characters;
  free(out->characters);
  return NULL;
}
