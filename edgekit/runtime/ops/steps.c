#include "steps.h"

#include <string.h>

#include "function.h"

// A whole number of any variant's vectors.
enum { CHUNK_BYTES = 2048 };
static const double PASS_COST = 1.5, WIDENING_COST = 9;

typedef union {
  float reals[CHUNK_BYTES / sizeof(float)];
  uint8_t bytes[CHUNK_BYTES];
} Chunk;

// `count` elements of the tensor as if it had the result's shape, from the `first` on.
static void broadcast(const Tensor *tensor, const char *data, const Tensor *result, size_t first, size_t count,
                      Chunk *to) {
  const size_t size = element_size(tensor);
  if (element_count(tensor) == element_count(result)) {
    memcpy(to, data + first * size, count * size);
    return;
  }
  const size_t row_length = (size_t)side_from_end(result, 0);
  for (size_t done = 0, length; done < count; done += length) {
    size_t offset = 0, rest = first + done, stride = 1;
    for (int axis = 0; axis < result->rank; axis++) {
      offset += side_from_end(tensor, axis) > 1 ? rest % side_from_end(result, axis) * stride : 0;
      rest /= side_from_end(result, axis);
      stride *= side_from_end(tensor, axis);
    }
    length = row_length - (first + done) % row_length;
    if (length > count - done) length = count - done;
    if (side_from_end(tensor, 0) > 1) memcpy(to->bytes + done * size, data + offset * size, length * size);
    else if (holds_int8(tensor)) memset(to->bytes + done, data[offset], length);
    else
      for (size_t i = 0; i < length; i++) to->reals[done + i] = ((const float *)data)[offset];
  }
}

// Between a channel-last tensor's bytes and those that the variant's kernels take.
static void flip_offset(const Variant *variant, Chunk *chunk, size_t count) {
  if (variant->stored_offset)
    for (size_t i = 0; i < count; i++) chunk->bytes[i] ^= 0x80;
}

static void apply(const Variant *variant, const Step *step, Chunk *values, const Chunk *operands, size_t count) {
  const bool as_int8 = variant->precision == INT8;
  if (variant->lanes && as_int8)
    variant->apply_int8(step, values, values, operands, (count - 1) / variant->vector_bytes + 1);
  else if (variant->lanes)
    variant->functions[step->function](values, values, operands, (count - 1) / variant->lanes + 1, step->a, step->b);
  for (size_t i = 0; !variant->lanes && i < count; i++) {
    if (!as_int8) values->reals[i] = (float)plain_step(step, values->reals[i], operands ? operands->reals[i] : 0);
    else
      values->bytes[i] =
          (uint8_t)(int)plain_step(step, (int8_t)values->bytes[i], operands ? (int8_t)operands->bytes[i] : 0);
  }
}

static void run_from(const Kernel *kernel, const Operands *operands, int task, const Tensor *input, const char *data,
                     int first_step) {
  const Node *node = kernel->node;
  const Tensor *output = kernel_output(kernel);
  const size_t total = element_count(output), end = (size_t)share_start((int64_t)total, task + 1, kernel->tasks);
  const size_t size = element_size(output), most = CHUNK_BYTES / size;
  Chunk values = {0}, others = {0};
  for (size_t first = (size_t)share_start((int64_t)total, task, kernel->tasks); first < end; first += most) {
    const size_t count = end - first < most ? end - first : most;
    broadcast(input, data, output, first, count, &values);
    flip_offset(kernel->variant, &values, count);
    for (int i = first_step; i < node->step_count; i++) {
      const Step *step = &node->steps[i];
      if (has_operand(step)) {
        broadcast(&kernel->graph->tensors[step->operand], operands->steps[i].data, output, first, count, &others);
        flip_offset(kernel->variant, &others, count);
      }
      apply(kernel->variant, step, &values, has_operand(step) ? &others : NULL, count);
    }
    flip_offset(kernel->variant, &values, count);
    memcpy(operands->output.data + first * size, &values, count * size);
  }
}

static void run_remaining(const Kernel *kernel, const Operands *operands, int task, void *) {
  run_from(kernel, operands, task, kernel_output(kernel), operands->output.data, kernel->layer.step_count);
}

const Method REMAINING_STEPS = {.run = run_remaining};

void run_all_steps(const Kernel *kernel, const Operands *operands, int task, void *) {
  run_from(kernel, operands, task, kernel_input(kernel), operands->input.data, 0);
}

double step_cost(const Variant *variant, const Step *step) {
  const double function = FUNCTIONS[step->function].cost / 2;
  if (variant->precision != INT8 || step->function == FUNCTION_clamp) return PASS_COST + function;
  return PASS_COST + (step->table ? variant->lookup_cost : WIDENING_COST * (1 + reads_pixels(step)) + QUAD * function);
}

double steps_cost(const Kernel *kernel, int first, double vectors) {
  double cost = 0;
  for (int i = first; i < kernel->node->step_count; i++) cost += step_cost(kernel->variant, &kernel->node->steps[i]);
  return cost * vectors;
}
