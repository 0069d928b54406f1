// Nearest and bilinear resizing of the two axes from `axis` on.
#include "resize.h"

#include <string.h>

#include "op.h"

// Images, rows, columns and what lies inside a pixel.
typedef struct {
  int images, height, width, depth;
} Sides;

static Sides sides_of(const Tensor *tensor, int axis) {
  const int *dims = tensor->dims;
  return axis == 1 ? (Sides){dims[0], dims[1], dims[2], dims[3]} : (Sides){dims[0] * dims[1], dims[2], dims[3], 1};
}

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  if (!is_image(input) || !is_image(output)) return NOT_AN_IMAGE;
  return input->dims[0] == output->dims[0] && input->dims[3] == output->dims[3] ? NULL : BAD_SHAPE;
}

Between locate_resized(Resizing how, int place, int inputs, int outputs) {
  const bool aligns = how.aligns_corners && outputs > 1;
  const float scale = (float)(inputs - aligns) / (float)(outputs - aligns), half = how.has_half_pixels ? 0.5f : 0;
  const float scaled = ((float)place + half) * scale;
  if (!how.is_bilinear) {
    const int nearest = min_int((int)(how.aligns_corners ? roundf(scaled) : scaled), inputs - 1);
    return (Between){nearest, nearest};
  }
  const float inside = clamp(scaled - half, (Range){0, (float)(inputs - 1)});
  const int first = (int)inside;
  return (Between){first, first + (inside > (float)first), inside - (float)first};
}

static void run_plainly(const Kernel *kernel, const Operands *operands, int task, void *) {
  const Node *node = kernel->node;
  const Sides from = sides_of(kernel_input(kernel), node->axis), to = sides_of(kernel_output(kernel), node->axis);
  const size_t row_length = (size_t)to.width * to.depth;
  for (int row = task; row < to.images * to.height; row += kernel->tasks) {
    const Between y = locate_resized(node->resizing, row % to.height, from.height, to.height);
    for (size_t i = 0; i < row_length; i++) {
      const Between x = locate_resized(node->resizing, (int)(i / to.depth), from.width, to.width);
      double sum = 0;
      for (int corner = 0; corner < 4; corner++) {
        const double share = (corner / 2 ? y.share_of_second : 1.0 - y.share_of_second) *
                             (corner % 2 ? x.share_of_second : 1.0 - x.share_of_second);
        const size_t line = (size_t)(row / to.height) * from.height + (corner / 2 ? y.second : y.first);
        const size_t pixel = line * from.width + (corner % 2 ? x.second : x.first);
        if (share > 0)
          sum += share * real_at(kernel_input(kernel), operands->input.data, pixel * to.depth + i % to.depth);
      }
      put_result(kernel, operands->output.data, row * row_length + i, sum);
    }
  }
}

static double host_cost(const Kernel *kernel) { return 2 * copy_cost(kernel->variant, kernel_output(kernel)); }
static bool blends_int8(const Kernel *kernel) { return is_int8(&kernel->layer) && kernel->node->resizing.is_bilinear; }

static double cost(Kernel *kernel) {
  return (blends_int8(kernel) ? 6 : 1.5) * copy_cost(kernel->variant, kernel_output(kernel));
}

static bool prepare(Kernel *kernel, Pool *pool) {
  const Node *node = kernel->node;
  const Sides from = sides_of(kernel_input(kernel), node->axis), to = sides_of(kernel_output(kernel), node->axis);
  Between *columns = kernel->packed = POOL_ARRAY(pool, Between, to.width);
  for (int x = 0; columns && x < to.width; x++) columns[x] = locate_resized(node->resizing, x, from.width, to.width);
  // Two resized rows, and in int8 room for a row of either side as floats.
  kernel->scratch_bytes = (2 * (size_t)to.width + max_int(from.width, to.width)) * to.depth * sizeof(float);
  return columns;
}

static void mix(const Variant *variant, float *to, const float *first, const float *second, float share, size_t count) {
  if (share == 0) memcpy(to, first, count * sizeof *to);
  else variant->blend(to, first, second, share, count);
}

static void resize_row(const Kernel *kernel, const float *from, float *restrict to, int width, size_t depth) {
  const Between *x = kernel->packed;
  for (const Between *end = x + width; x < end; x++, to += depth) {
    const float *first = from + x->first * depth, *second = from + x->second * depth, share = x->share_of_second;
    if (depth > 1) mix(kernel->variant->floats, to, first, second, share, depth);
    else *to = share == 0 ? *first : *first * (1 - share) + *second * share;
  }
}

static void repeat_bytes(const Kernel *kernel, const char *from, char *restrict to, int width, size_t depth) {
  const Between *x = kernel->packed;
  for (const Between *end = x + width; x < end; x++, to += depth) {
    if (depth > 1) memcpy(to, from + x->first * depth, depth);
    else *to = from[x->first];
  }
}

// Each input row is resized across once, and kept while the outputs between it and the next are blended.
static void run(const Kernel *kernel, const Operands *operands, int task, void *scratch) {
  const Node *node = kernel->node;
  const Sides from = sides_of(kernel_input(kernel), node->axis), to = sides_of(kernel_output(kernel), node->axis);
  const size_t row_length = (size_t)to.width * to.depth, input_length = (size_t)from.width * to.depth;
  const int rows = to.images * to.height, end = share_start(rows, task + 1, kernel->tasks);
  const Variant *floats = kernel->variant->floats;
  const bool as_int8 = is_int8(&kernel->layer);
  const Quantisation unscaled = {1, 0};
  float *wide = (float *)scratch + 2 * row_length;
  int kept[2] = {-1, -1};
  for (int row = share_start(rows, task, kernel->tasks); row < end; row++) {
    const Between y = locate_resized(node->resizing, row % to.height, from.height, to.height);
    if (as_int8 && !blends_int8(kernel)) {
      repeat_bytes(kernel, operands->input.data + (row / to.height * from.height + y.first) * input_length,
                   operands->output.data + row * row_length, to.width, (size_t)to.depth);
      continue;
    }
    const float *resized[2];
    for (int i = 0; i < 2; i++) {
      const int line = row / to.height * from.height + (i ? y.second : y.first);
      float *place = (float *)scratch + line % 2 * row_length;
      if (kept[line % 2] != line) {
        if (as_int8)
          floats->dequantise(wide, (int8_t *)operands->input.data + line * input_length, input_length, unscaled);
        resize_row(kernel, as_int8 ? wide : (float *)operands->input.data + line * input_length, place, to.width,
                   (size_t)to.depth);
      }
      kept[line % 2] = line;
      resized[i] = place;
    }
    mix(floats, as_int8 ? wide : (float *)operands->output.data + row * row_length, resized[0], resized[1],
        y.share_of_second, row_length);
    if (as_int8) floats->quantise((int8_t *)operands->output.data + row * row_length, wide, row_length, unscaled);
  }
}

const Op resize_op = {"resize",
                      check,
                      .host_cost = host_cost,
                      .only_moves = true,
                      .reference = {.run = run_plainly},
                      .channel_last = {cost, prepare, run}};
