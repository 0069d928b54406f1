// A step's constants, in the order that its kernel reads them.
#pragma once

#include "schedule.h"

typedef struct {
  float *weights, *bias;
  int *table;
  size_t weight_count, bias_count, table_count;
} Constants;

// False if memory runs out. Free them either way.
bool pack_constants(const Schedule *schedule, const GpuStep *step, Constants *constants);
void free_constants(Constants *constants);

// Zeros, and never none, as a buffer cannot be empty.
bool allocate_constants(Constants *constants, size_t weights, size_t biases, size_t table);

// In place, rounding to the nearest.
void narrow_to_halves(float *values, size_t count);
