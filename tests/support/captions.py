"""A caption data set that a tiny captioner learns in a few steps, in each format."""

import csv
import json

import numpy as np
from PIL import Image
from torch import nn

from tests.support.images import COLOURS

SPLITS = {"train": 24, "val": 6, "test": 6}


def encoder():
    return nn.Sequential(
        nn.Conv2d(3, 32, 3, 2, 1), nn.ReLU(), nn.Conv2d(32, 32, 3, 1, 1), nn.ReLU(), nn.Conv2d(32, 32, 3, 2, 1)
    )


def write_images(folder):
    """Returns each image's name, split and captions."""
    random, records = np.random.default_rng(0), []
    folder.mkdir(parents=True)
    for split, count in SPLITS.items():
        for number in range(count):
            colour = list(COLOURS)[number % 3]
            pixels = np.clip(random.normal(COLOURS[colour], 20, (16, 16, 3)), 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / (name := f"{split} {number}é.png"))
            thing = {"red": "ripe tomato", "green": "lawn", "blue": "clear summer sky"}[colour]
            records.append((name, split, [f"Look, one {colour} {thing}."] * 3 + [f"The {thing} is {colour}!"]))
    return records


def write_csv(root):
    records = write_images(root / "images")
    with (root / "captions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [("image", "caption"), *((name, text) for name, _, texts in records for text in texts)]
        )
    for wanted in SPLITS:
        names = [name for name, split, _ in records if split == wanted]
        (root / f"{wanted}.txt").write_text("\n".join(names), encoding="utf-8")
    return root


def write_karpathy(root):
    images = [
        {"filename": name, "filepath": "photos", "split": split, "sentences": [{"raw": text} for text in texts]}
        for name, split, texts in write_images(root / "photos")
    ]
    images[0]["split"] = "restval"
    (root / "dataset_toy.json").write_text(json.dumps({"images": images}, indent=1))
    return root


def write_coco(root):
    records = write_images(root / "images" / "all2017")
    (root / "annotations").mkdir()
    for wanted in SPLITS:
        chosen = [(number, record) for number, record in enumerate(records) if record[1] == wanted]
        content = {
            "images": [{"id": number, "file_name": record[0]} for number, record in chosen],
            "annotations": [{"image_id": number, "caption": text} for number, record in chosen for text in record[2]],
        }
        (root / "annotations" / f"captions_{wanted}2017.json").write_text(json.dumps(content, indent=1))
    return root
