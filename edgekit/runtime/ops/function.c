#include "function.h"

#define FUNCTION(name, role, code, cost, reference, ...) \
  static double plain_##name(double x, [[maybe_unused]] double a, [[maybe_unused]] double b) { return reference; }
#include "functions/all.h"
#undef FUNCTION

#define FUNCTION(name, role, code, cost, ...) {role, code, cost, plain_##name},
const Function FUNCTIONS[] = {
#include "functions/all.h"
};

double plain_step(const Step *step, double x, double operand) {
  if (step->table) return step->table->values[(int)x - INT8_MIN];
  const bool is_stored = step->of_result.scale > 0 && step->function != FUNCTION_clamp;
  const double a = !has_operand(step) ? step->a : is_stored ? real_value((int)operand, step->of_operand) : operand;
  const double result = FUNCTIONS[step->function].reference(is_stored ? real_value((int)x, step->of_x) : x, a, step->b);
  return is_stored ? quantise(result, step->of_result) : result;
}

bool swap_operands(Step *step) {
  static const FunctionId PAIRS[][2] = {
      {FUNCTION_add, FUNCTION_add},
      {FUNCTION_multiply, FUNCTION_multiply},
      {FUNCTION_maximum, FUNCTION_maximum},
      {FUNCTION_subtract, FUNCTION_subtract_from},
      {FUNCTION_minimum, FUNCTION_minimum},
      {FUNCTION_divide, FUNCTION_divide_into},
      {FUNCTION_squared_difference, FUNCTION_squared_difference},
  };
  for (size_t i = 0; i < sizeof PAIRS / sizeof *PAIRS; i++) {
    if (step->function != PAIRS[i][0] && step->function != PAIRS[i][1]) continue;
    step->function = PAIRS[i][step->function == PAIRS[i][0]];
    const Quantisation of_x = step->of_x;
    step->of_x = step->of_operand, step->of_operand = of_x;
    return true;
  }
  return false;
}
