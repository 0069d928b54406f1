// ReLU and its kin are clamps, from a to b. Of the others, a is the second operand.
// clang-format off
FUNCTION(clamp, ARITHMETIC, NO_CODE, 2, x < a ? a : x > b ? b : x, smaller(b, larger(a, x)))
FUNCTION(identity, ARITHMETIC, NO_CODE, 0, x, x)
FUNCTION(add, ARITHMETIC, 0, 1, x + a, x + a)
FUNCTION(subtract, ARITHMETIC, 41, 1, x - a, x - a)
FUNCTION(subtract_from, ARITHMETIC, NO_CODE, 1, a - x, a - x)
FUNCTION(multiply, ARITHMETIC, 18, 1, x * a, x * a)
FUNCTION(divide, ARITHMETIC, 42, 8, x / a, x / a)
FUNCTION(divide_into, ARITHMETIC, NO_CODE, 8, a / x, a / x)
FUNCTION(squared_difference, ARITHMETIC, 99, 2, (x - a) * (x - a), (x - a) * (x - a))
FUNCTION(maximum, ARITHMETIC, 55, 1, a > x ? a : x, larger(a, x))
FUNCTION(minimum, ARITHMETIC, 57, 1, a < x ? a : x, smaller(a, x))
