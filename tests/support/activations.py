"""Each activation, in the ways that files spell it. Each entry adds one to a net, after the tensor x."""

import functools
import math

from ai_edge_litert import schema_py_generated as schema


def _product(net, *factors):
    return functools.reduce(lambda x, y: net.binary("MUL", x, y), factors)


def _slopes(net, x):
    return net.floats(1, 1, net.shape(x)[3])


def _gelu_by_tanh(net, x):
    inner = _product(net, net.add(x, _product(net, x, x, x, 0.044715)), math.sqrt(2 / math.pi))
    return _product(net, x, 0.5, net.add(net.unary("TANH", inner), 1.0))


def _prelu_by_parts(net, x):
    return net.add(net.binary("MAXIMUM", x, 0.0), _product(net, net.binary("MINIMUM", x, 0.0), _slopes(net, x)))


ACTIVATIONS = {
    "hard-swish": lambda net, x: net.unary("HARD_SWISH", x),
    "hard-swish by ReLU6": lambda net, x: _product(net, x, net.add(x, 3.0, "relu6"), 1 / 6),
    "hard-swish by a division": lambda net, x: _product(
        net, net.binary("DIV", net.unary("RELU6", net.add(3.0, x)), 6.0), x
    ),
    "hard-sigmoid": lambda net, x: _product(net, net.add(x, 3.0, "relu6"), 1 / 6),
    "ONNX's hard-sigmoid": lambda net, x: net.unary("RELU_0_TO_1", net.add(_product(net, x, 0.2), 0.5)),
    "sigmoid": lambda net, x: net.unary("LOGISTIC", x),
    "SiLU": lambda net, x: _product(net, x, net.unary("LOGISTIC", x)),
    "SiLU turned round": lambda net, x: _product(net, net.unary("LOGISTIC", x), x),
    "tanh": lambda net, x: net.unary("TANH", x),
    "GELU": lambda net, x: net.unary("GELU", x, options=schema.GeluOptionsT(False)),
    "approximate GELU": lambda net, x: net.unary("GELU", x, options=schema.GeluOptionsT(True)),
    "GELU by tanh": _gelu_by_tanh,
    "leaky ReLU": lambda net, x: net.unary("LEAKY_RELU", x, options=schema.LeakyReluOptionsT(0.15)),
    "leaky ReLU by a maximum": lambda net, x: net.binary("MAXIMUM", _product(net, x, 0.1), x),
    "PReLU": lambda net, x: net.binary("PRELU", x, _slopes(net, x)),
    "PReLU by parts": _prelu_by_parts,
}


# Those that files in int8 have. There a maximum needs equal scales, which these nets do not give it.
IN_INT8 = ["hard-swish", "hard-sigmoid", "sigmoid", "SiLU", "tanh", "GELU", "approximate GELU", "leaky ReLU", "PReLU"]


def squeeze_and_excite(net, x):
    channels = net.shape(x)[3]
    squeezed = net.pointwise(net.mean(x, keeps_rank=True), -(-channels // 4), kept=0.5, activation="relu")
    return _product(net, net.unary("LOGISTIC", net.pointwise(squeezed, channels, kept=0.5)), x)
