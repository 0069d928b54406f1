"""Puppet-CNN's share of CIFAR-10: 8,000 training and 2,000 validation images, and the whole test set."""

import random
from pathlib import Path

from edgekit.data.listing import images_in, subfolders

TRAIN_PER_CLASS, VALIDATION_PER_CLASS = 800, 200


def link_paper_split(cifar: Path, folder: Path) -> Path:
    for source in subfolders(cifar.resolve() / "train"):
        drawn = random.Random(0).sample(images_in(source), TRAIN_PER_CLASS + VALIDATION_PER_CLASS)
        test = images_in(cifar.resolve() / "test" / source.name)
        for split, paths in {"train": drawn[:TRAIN_PER_CLASS], "val": drawn[TRAIN_PER_CLASS:], "test": test}.items():
            (folder / split / source.name).mkdir(parents=True, exist_ok=True)
            for path in paths:
                if not (link := folder / split / source.name / path.name).exists():
                    link.symlink_to(path)
    return folder
