// Going by exp(2x) - 1 keeps small results accurate. From 10 on, every precision rounds it to 1.
// clang-format off
FUNCTION(tanh, ACTIVATION, 28, 18,
         tanh(x),
         ({
           const Vector change = exp_minus_one(larger(all(-20), magnitude(x) * all(-2)));
           with_sign_of(x, change / (change + all(2)));
         }))
