#include "function.h"

#define FUNCTION(name, role, code, cost, reference, ...) \
  static double plain_##name(double x, [[maybe_unused]] double a, [[maybe_unused]] double b) { return reference; }
#include "functions/all.h"
#undef FUNCTION

#define FUNCTION(name, role, code, cost, ...) {role, code, cost, plain_##name},
const Function FUNCTIONS[] = {
#include "functions/all.h"
};

bool swap_operands(Step *step) {
  static const FunctionId PAIRS[][2] = {
      {FUNCTION_add, FUNCTION_add},         {FUNCTION_multiply, FUNCTION_multiply},
      {FUNCTION_maximum, FUNCTION_maximum}, {FUNCTION_subtract, FUNCTION_subtract_from},
      {FUNCTION_minimum, FUNCTION_minimum}, {FUNCTION_divide, FUNCTION_divide_into},
  };
  for (size_t i = 0; i < sizeof PAIRS / sizeof *PAIRS; i++) {
    if (step->function != PAIRS[i][0] && step->function != PAIRS[i][1]) continue;
    step->function = PAIRS[i][step->function == PAIRS[i][0]];
    return true;
  }
  return false;
}
