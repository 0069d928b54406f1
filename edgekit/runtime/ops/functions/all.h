// The element-wise functions. This file is included once for each definition of
//
//   FUNCTION(name, role, code, cost, reference, vectors)
//
//   role       ACTIVATION, which is also recognised where a file spells it in several ops, or ARITHMETIC
//   code       the number of the operator in TFLite's schema, or NO_CODE
//   cost       about how many vector instructions it takes
//   reference  the specification: an expression of the doubles x, a and b, which must be OpenCL for vectors too
//   vectors    the same of Vectors, with the helpers in cpu/vector/maths.h
#include "arithmetic.h"
#include "gelu.h"
#include "hard_sigmoid.h"
#include "hard_swish.h"
#include "leaky_relu.h"
#include "powers.h"
#include "sigmoid.h"
#include "silu.h"
#include "tanh.h"
