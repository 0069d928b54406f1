"""From a caption's text to words, and from words to numbers."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from edgekit.tasks.captioning.words import END, LONGEST, UNKNOWN

MOST_WORDS = 10_000
# Rarer words count as unknown. A small data set keeps more of them.
LEAST_COUNT, CAPTIONS_PER_COUNT = 5, 2000
_JOINERS = "'-\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_RESPELLINGS = str.maketrans({"\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{SOFT HYPHEN}": ""})

Words = tuple[str, ...]


def to_words(text: str) -> Words:
    """In lower case, without punctuation, symbols or control characters."""
    plain = unicodedata.normalize("NFC", text.lower()).translate(_RESPELLINGS)
    spaced = "".join(" " if unicodedata.category(c)[0] in "PSC" and c not in _JOINERS else c for c in plain)
    return tuple(word for part in spaced.split() if (word := part.strip(_JOINERS)))


class Vocabulary:
    def __init__(self, captions: Sequence[Words]) -> None:
        counts = Counter(word for caption in captions for word in caption)
        least = min(LEAST_COUNT, 1 + len(captions) // CAPTIONS_PER_COUNT)
        ranked = sorted((word for word in counts if counts[word] >= least), key=lambda word: (-counts[word], word))
        self.words = ["<end>", "<unknown>", *ranked][:MOST_WORDS]
        self._numbers = {word: number for number, word in enumerate(self.words)}

    def encode(self, caption: Words) -> list[int]:
        return [*(self._numbers.get(word, UNKNOWN) for word in caption[: LONGEST - 1]), END]
