// x * ReLU6(x + 3) / 6.
// clang-format off
FUNCTION(hard_swish, ACTIVATION, 117, 4,
         x < -3 ? 0 : x > 3 ? x : x * (x + 3) / 6,
         x * within_unit(x * all(1.0 / 6) + all(0.5)))
