"""The 1,797 handwritten digits that scikit-learn ships, from the UCI repository (Alpaydin and Kaynak)."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

_BRIGHTEST = 16


def write_digits(root: Path) -> None:
    """As an image folder."""
    digits = load_digits()
    for number, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        (root / str(digit)).mkdir(parents=True, exist_ok=True)
        Image.fromarray((pixels * 255 / _BRIGHTEST).astype(np.uint8)).save(root / str(digit) / f"{number}.png")
