import numpy as np
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def write_colour_classes(root, per_class=12, classes=COLOURS, seed=0):
    """An image folder that any working classifier learns in a few steps."""
    random = np.random.default_rng(seed)
    for name, colour in classes.items():
        (root / name).mkdir(parents=True)
        for number in range(per_class):
            pixels = np.clip(random.normal(colour, 40, (16, 16, 3)), 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(root / name / f"{number}.png")
    return root


def write_scenes(root, count, seed=0):
    """Stripes of the three colours, 50x34, and masks whose top row is ignored."""
    random = np.random.default_rng(seed)
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        stripes = random.permutation(3)[np.digitize(np.arange(50), [random.integers(10, 20), random.integers(30, 40)])]
        mask = np.tile(stripes, (34, 1)).astype(np.uint8)
        pixels = np.clip(random.normal(np.array([*COLOURS.values()])[mask], 30), 0, 255).astype(np.uint8)
        mask[0] = 255
        Image.fromarray(pixels).save(root / "images" / f"scène {number}.jpg")
        Image.fromarray(mask).save(root / "masks" / f"scène {number}.png")
    return root
