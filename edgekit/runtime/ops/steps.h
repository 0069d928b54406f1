// A node's element-wise steps on channel-last tensors, with any broadcasting.
#pragma once

#include "op.h"

// Those that the kernel's layer does not have, in place on the node's output.
extern const Method REMAINING_STEPS;

// All of them, from the node's input.
void run_all_steps(const Kernel *kernel, const Operands *operands, int task, void *scratch);

// For each vector.
double step_cost(const Variant *variant, const Step *step);
// Of a pass over the output for each step from this one on.
double steps_cost(const Kernel *kernel, int first, double vectors);
