// Also called swish. TFLite has no operator for it, so files spell it as x * sigmoid(x).
// clang-format off
FUNCTION(silu, ACTIVATION, NO_CODE, 13,
         x / (1 + exp(-x)),
         x * logistic(x))
