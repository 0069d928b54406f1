// What is known of each element-wise function in functions/, apart from its vector kernel.
#pragma once

#include "graph/graph.h"

enum { NO_CODE = -1 };

typedef struct {
  enum { ARITHMETIC, ACTIVATION } role;
  int code;
  double cost;
  double (*reference)(double x, double a, double b);
} Function;

extern const Function FUNCTIONS[FUNCTION_COUNT];

// One step of one value, which in int8 is a stored one, like the operand.
double plain_step(const Step *step, double x, double operand);

// Makes the step one that gives the same with x and its operand swapped. False if there is none.
bool swap_operands(Step *step);
