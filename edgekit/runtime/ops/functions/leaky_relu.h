// The slope below zero is a. With a slope for each channel, this is PReLU.
// clang-format off
FUNCTION(leaky_relu, ACTIVATION, NO_CODE, 3,
         x < 0 ? a * x : x,
         choose(x < all(0), a * x, x))
