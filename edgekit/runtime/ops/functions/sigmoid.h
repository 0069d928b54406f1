// clang-format off
FUNCTION(sigmoid, ACTIVATION, 14, 13,
         1 / (1 + exp(-x)),
         logistic(x))
