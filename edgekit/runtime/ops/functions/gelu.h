// x times the normal distribution's integral up to x, and the usual approximation of that by tanh.
// clang-format off
FUNCTION(gelu, ACTIVATION, 150, 16,
         x * (1 + erf(x * 0.7071067811865476)) / 2,
         ({
           const Vector size = smaller(all(16), magnitude(x));
           larger(all(0), x) - normal_tail(size) * size;
         }))
FUNCTION(gelu_tanh, ACTIVATION, NO_CODE, 16,
         x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2,
         x * logistic(x * (all(1.5957691216) + all(0.0713548163) * x * x)))
