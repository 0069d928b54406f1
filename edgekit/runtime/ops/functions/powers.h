// What layer norm and softmax are made of.
// clang-format off
FUNCTION(square, ARITHMETIC, 92, 1, x * x, x * x)
FUNCTION(square_root, ARITHMETIC, 75, 10, __builtin_sqrt(x), __builtin_elementwise_sqrt(x))
FUNCTION(inverse_square_root, ARITHMETIC, 76, 18, 1 / __builtin_sqrt(x), all(1) / __builtin_elementwise_sqrt(x))
FUNCTION(exp_up_to_zero, ARITHMETIC, NO_CODE, 10, exp(x), exp_up_to_zero(x))
