// ReLU6(x + 3) / 6.
// clang-format off
FUNCTION(hard_sigmoid, ACTIVATION, NO_CODE, 3,
         x < -3 ? 0 : x > 3 ? 1 : (x + 3) / 6,
         within_unit(x * all(1.0 / 6) + all(0.5)))
