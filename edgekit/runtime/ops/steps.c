#include "steps.h"

#include <string.h>

#include "function.h"

// A whole number of any variant's vectors.
enum { CHUNK = 512 };
static const double PASS_COST = 1.5;

// `count` elements of the tensor as if it had the result's shape, from the `first` on.
static void broadcast(const Tensor *tensor, const float *data, const Tensor *result, size_t first, size_t count,
                      float *to) {
  if (element_count(tensor) == element_count(result)) {
    memcpy(to, data + first, count * sizeof *to);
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
    if (side_from_end(tensor, 0) > 1) memcpy(to + done, data + offset, length * sizeof *to);
    else
      for (size_t i = 0; i < length; i++) to[done + i] = data[offset];
  }
}

static void apply(const Variant *variant, const Step *step, float *values, const float *operands, size_t count) {
  if (variant->lanes) {
    variant->functions[step->function](values, values, operands, (count - 1) / variant->lanes + 1, step->a, step->b);
    return;
  }
  for (size_t i = 0; i < count; i++)
    values[i] = (float)FUNCTIONS[step->function].reference(values[i], operands ? operands[i] : step->a, step->b);
}

static void run_from(const Kernel *kernel, const Operands *operands, int task, const Tensor *input, const char *data,
                     int first_step) {
  const Node *node = kernel->node;
  const Tensor *output = kernel_output(kernel);
  const size_t total = element_count(output), end = (size_t)share_start((int64_t)total, task + 1, kernel->tasks);
  float values[CHUNK] = {0}, others[CHUNK] = {0};
  for (size_t first = (size_t)share_start((int64_t)total, task, kernel->tasks); first < end; first += CHUNK) {
    const size_t count = end - first < CHUNK ? end - first : CHUNK;
    broadcast(input, (const float *)data, output, first, count, values);
    for (int i = first_step; i < node->step_count; i++) {
      const Step *step = &node->steps[i];
      if (has_operand(step))
        broadcast(&kernel->graph->tensors[step->operand], (float *)operands->steps[i].data, output, first, count,
                  others);
      apply(kernel->variant, step, values, has_operand(step) ? others : NULL, count);
    }
    memcpy((float *)operands->output.data + first, values, count * sizeof *values);
  }
}

static void run_remaining(const Kernel *kernel, const Operands *operands, int task, void *) {
  run_from(kernel, operands, task, kernel_output(kernel), operands->output.data, kernel->layer.step_count);
}

const Method REMAINING_STEPS = {.run = run_remaining};

void run_all_steps(const Kernel *kernel, const Operands *operands, int task, void *) {
  run_from(kernel, operands, task, kernel_input(kernel), operands->input.data, 0);
}

double steps_cost(const Kernel *kernel, int first, double vectors) {
  double cost = 0;
  for (int i = first; i < kernel->node->step_count; i++)
    cost += PASS_COST + FUNCTIONS[kernel->node->steps[i].function].cost / 2;
  return cost * vectors;
}
