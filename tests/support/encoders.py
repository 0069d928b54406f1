"""The parts of a transformer, as the converter spells them."""

import math


def layer_norm(net, x):
    _, tokens, width = net.shape(x)

    def by_token(values):
        return net.reshape(values, 1, tokens, 1)

    mean = net.channel_mean(x, keeps_rank=False)
    variance = net.channel_mean(net.binary("SQUARED_DIFFERENCE", x, by_token(mean)), keeps_rank=False)
    factor = net.unary("RSQRT", net.add(variance, 1e-5))
    offset = net.binary("SUB", 0.0, net.binary("MUL", factor, mean))
    normal = net.add(net.binary("MUL", x, by_token(factor)), by_token(offset))
    return net.add(net.binary("MUL", normal, net.floats(width)), net.floats(width))


def attention(net, x, heads, kept, mask=None):
    _, tokens, width = net.shape(x)
    depth = width // heads

    def split_heads(*order):
        projected = net.reshape(net.dense(x, net.matrix(width, width, kept, (1, 4))), 1, tokens, heads, depth)
        turned = net.transpose(projected, *order)
        return net.reshape(turned, *net.shape(turned)[1:])

    keys = (
        net.transpose(net.binary("MUL", split_heads(0, 2, 1, 3), 0.5), 0, 2, 1)
        if mask is None
        else split_heads(0, 2, 3, 1)
    )
    scores = net.matrix_product(split_heads(0, 2, 1, 3), keys)
    scores = net.binary("MUL", net.reshape(scores, 1, heads, tokens, tokens), 0.25 / math.sqrt(depth))
    shares = net.reshape(net.softmax(scores if mask is None else net.add(scores, mask)), heads, tokens, tokens)
    mixed = net.reshape(net.matrix_product(shares, split_heads(0, 2, 1, 3)), 1, heads, tokens, depth)
    return net.dense(
        net.reshape(net.transpose(mixed, 0, 2, 1, 3), tokens, width), net.matrix(width, width, kept, (1, 4))
    )


def encoder_block(net, x, heads, kept, mask=None):
    width = net.shape(x)[2]
    x = net.add(x, attention(net, layer_norm(net, x), heads, kept, mask))
    hidden = net.unary("GELU", net.dense(layer_norm(net, x), net.matrix(4 * width, width, kept, (1, 4))))
    return net.add(x, net.dense(hidden, net.matrix(width, 4 * width, kept, (1, 4))))
