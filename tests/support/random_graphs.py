"""Seeded random graphs of every op that the delegate takes, and one that it does not."""

from tests.support.activations import ACTIVATIONS, IN_INT8, squeeze_and_excite


def grow_at_random(net, choices, tensors, resizable=False):
    """Adds layers after `tensors`, of which the first is an input, and makes outputs of the ends and a few others.

    A `resizable` graph has no constant that holds a size.
    """
    for _ in range(choices.randint(2, 14)):
        x = choices.choice(tensors[-3:])
        moves = _layers(net, choices, x) + _joins(net, choices, tensors, x)
        tensors.append(choices.choice(moves + ([] if resizable else _sized(net, choices, x)))())
    read = {tensor for op in net.graph.operators for tensor in op.inputs}
    return net.output(*(tensor for tensor in tensors[1:] if tensor not in read or choices.random() < 0.15))


def _layers(net, choices, x):
    _, height, width, channels = net.shape(x)
    activation = choices.choice([None, "relu", "relu6", "unit"])
    stride = choices.choice([(1, 1), (1, 1), (1, 1), (2, 2)])
    filters = choices.choice([channels, channels, 3, 10])
    groups = choices.choice([count for count in (1, 2, 3, 5) if channels % count == 0])
    moves = [
        lambda: net.conv(x, filters, stride, activation=activation, kept=0.6),
        lambda: net.conv(x, channels, activation=activation, kept=0.6),
        lambda: net.conv(x, 2 * groups, kept=0.6, groups=groups, dilation=choices.randint(1, 3)),
        lambda: net.add(net.conv(x, filters, stride, kept=0.6), net.shortcut(x, filters, stride), activation),
        lambda: net.pointwise(x, filters, stride, 0.5, activation=activation),
        lambda: net.depthwise(x, choices.choice([3, 3, 5]), stride, activation=activation),
        lambda: net.depthwise(x, dilation=choices.randint(1, 2), times=choices.randint(1, 2)),
        lambda: net.pad(x, *(choices.randrange(3) for _ in range(4)), choices.choice([None, None, 1.5])),
        lambda: net.pool(x, choices.choice([2, 3]), 2, "same", kind=choices.choice(["MAX", "MAX", "AVERAGE"])),
        lambda: net.unary(choices.choice(["RELU", "RELU6", "ABS", "ABS"]), x),
        *[lambda: ACTIVATIONS[choices.choice(IN_INT8 if net.int8 else list(ACTIVATIONS))](net, x)] * 3,
        lambda: squeeze_and_excite(net, x),
    ]
    if min(height, width) > 3:
        moves += [lambda: net.pool(x), lambda: net.conv(x, filters, stride, "valid", kept=0.6)]
    return moves


def _joins(net, choices, tensors, x):
    channels = net.shape(x)[3]
    alike = [tensor for tensor in tensors if net.shape(tensor) == net.shape(x)]
    beside = [tensor for tensor in tensors if net.shape(tensor)[:3] == net.shape(x)[:3] and net.shape(tensor)[3] < 40]
    first = choices.randrange(channels)
    moves = [
        lambda: net.add(x, choices.choice(alike), choices.choice([None, "relu"])),
        lambda: net.binary(choices.choice(["ADD", "SUB"]), choices.choice(alike), x),
        lambda: net.binary(choices.choice(["ADD", "SUB", "MUL"]), net.floats(channels), x),
        lambda: net.strided_slice(x, *[slice(None)] * 3, slice(first, choices.randint(first + 1, channels))),
        lambda: net.pad_channels(x, choices.randrange(3), choices.randrange(4)),
        lambda: net.gather(x, *choices.choices(range(channels), k=5)),
        *[lambda: net.concatenate(*choices.choices([x, *beside], k=choices.randint(2, 3)))] * 2,
    ]
    if first:
        moves.append(lambda: net.concatenate(*choices.sample(net.split(x, first, channels - first), 2)))
    if channels % 4 == 0:
        moves.append(lambda: net.depth_to_space(x, 2))
    return moves


def _sized(net, choices, x):
    _, height, width, channels = net.shape(x)
    size = choices.choice([(2 * height, 2 * width), (choices.randint(1, 30), choices.randint(1, 30))])
    moves = [lambda: net.strided_slice(x, slice(None), slice(None, None, 2), slice(width // 3, None), slice(None))]
    if height * width < 900:
        moves += [
            lambda: net.resize(x, *size, choices.random() < 0.5, choices.choice(["half", "corners", "neither"])),
            lambda: net.transposed_conv(x, 5, choices.randint(2, 4), padding=choices.choice(["same", "valid"])),
            lambda: net.transpose(x, 0, *choices.sample([1, 2, 3], 3)),
        ]
    moves.append(lambda: net.channels(x, choices.randrange(channels), channels))
    return [*moves, lambda: net.shuffle(x, 2)] if channels % 2 == 0 else moves
