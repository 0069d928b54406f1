"""Where the window of a convolution or a pool lies."""

from collections.abc import Sequence
from typing import NamedTuple


class Window(NamedTuple):
    """`margins` are before and after each axis."""

    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    margins: list[tuple[int, int]]

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]

    @property
    def padding(self) -> list[int] | None:
        """PyTorch's, if that can say the same."""
        return [before for before, _ in self.margins] if all(a == b >= 0 for a, b in self.margins) else None


def window(
    kernel: Sequence[int], strides: list[int] | None, dilations: list[int] | None, pads: list[int] | None
) -> Window:
    ones, pads = [1] * len(kernel), pads or [0] * 2 * len(kernel)
    return Window(list(kernel), strides or ones, dilations or ones, [*zip(pads, pads[len(ones) :], strict=False)])


def auto_padded(of: Window, auto_pad: str, sides: Sequence[int]) -> Window:
    if not auto_pad.startswith("SAME"):
        return of
    totals = (
        max(0, (side - 1) // stride * stride + span - side)
        for side, stride, span in zip(sides, of.strides, of.spans, strict=True)
    )
    return of._replace(margins=[halves(total, auto_pad) for total in totals])


def halves(total: int, auto_pad: str) -> tuple[int, int]:
    smaller = total // 2
    return (smaller, total - smaller) if auto_pad == "SAME_UPPER" else (total - smaller, smaller)
