"""BLEU-4 and CIDEr of a dense and a compressed captioner on the same images, and how sure their difference is."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from edgekit.bundle.manifest import Difference, InputSpec
from edgekit.core.progress import say, track
from edgekit.data.images import load_input
from edgekit.tasks.captioning.data import Captioned
from edgekit.tasks.captioning.running import open_captioner, to_text
from edgekit.tasks.scores import Scores

RESAMPLES = 2000
_COMPARED = {"cider": ("dense", "compressed"), "cider_int8": ("compressed", "compressed_int8")}

Hashes = NDArray[np.uint64]


class Judged(NamedTuple):
    metrics: dict[str, float]
    cider_by_image: NDArray[np.float64]


def hash_captions(texts: Iterable[str]) -> Hashes:
    """A bundle gets passed on, so it holds these in place of the training captions."""
    return np.frombuffer(b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def judge(texts: Sequence[str], images: Sequence[Captioned], seen: Hashes) -> Judged:
    references = {number: [" ".join(words) for words in image.captions] for number, image in enumerate(images)}
    candidates = {number: [text] for number, text in enumerate(texts)}
    cider, by_image = Cider().compute_score(references, candidates)
    metrics = {
        "bleu4": Bleu(4).compute_score(references, candidates, verbose=0)[0][3],
        "cider": cider,
        "caption_words": np.mean([len(text.split()) for text in texts]),
        "novel_captions": np.mean(~np.isin(hash_captions(texts), seen)),
    }
    return Judged({name: float(value) for name, value in metrics.items()}, by_image)


def bootstrap_difference(before: NDArray[np.float64], after: NDArray[np.float64]) -> Difference:
    """Of the means, resampling images."""
    changes, random = after - before, np.random.default_rng(0)
    low, high = np.percentile([random.choice(changes, len(changes)).mean() for _ in range(RESAMPLES)], [2.5, 97.5])
    return Difference(value=changes.mean(), ci95=(low, high))


def score_captions(
    paths: Mapping[str, Path], seen: Hashes, images: Sequence[Captioned], spec: InputSpec, vocabulary: Sequence[str]
) -> Scores:
    # A single caption may well recur, and all of an image's hardly do.
    known = set(seen.tolist())
    if count := sum(len(own) > 1 and known >= set(hash_captions(map(" ".join, own)).tolist()) for _, own in images):
        say(f"warning: {count} of {len(images)} images have only captions from training, and may have been trained on")
    models = {key: open_captioner(path) for key, path in paths.items()}
    texts: dict[str, list[str]] = {key: [] for key in models}
    for path, _ in track(images, "captioning with the exported files"):
        image = load_input(path, spec)[None]
        for key, model in models.items():
            texts[key].append(to_text(model.caption(image).words, vocabulary))
    judged = {key: judge(texts[key], images, seen) for key in models}
    differences = {
        name: bootstrap_difference(judged[before].cider_by_image, judged[after].cider_by_image)
        for name, (before, after) in _COMPARED.items()
        if after in judged
    }
    return Scores({key: result.metrics for key, result in judged.items()}, differences)
