"""Picks a few texts that cover many, and names their topics. It needs no model.

A text is a vector of its words, weighted by their rarity. Its topic is the sum of its nearest
texts, in which their own greetings and names cancel. Picks take turns: one where most texts are
still uncovered, and one in the topic that is least like those picked, however small it is.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

from backslide.text.lexicon import FILLERS
from backslide.text.words import UNSPACED

_Vectors = NDArray[np.float32]
_TERM = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W\d_]{{2,}}")
_ADDRESS = re.compile(r"(?<![!-~])[!-~]*[@0-9][!-~]*")
"""Ids and email addresses, which tell neither topics nor near duplicates apart."""
_DIMENSIONS, _ROWS_AT_ONCE, _STEM = 1024, 500, 6
_ALIKE, _CLOSE, _SAME_TOPIC, _DUPLICATE = 0.35, 0.5, 0.7, 0.9
"""Cosines."""


def covering(texts: Sequence[str], size: int) -> dict[int, str]:
    """The positions of at most `size` texts, no two nearly the same, each with its topic."""
    words = [_TERM.findall(_ADDRESS.sub(" ", text).casefold()) for text in texts]
    vectors, few = _vectors(words), min(len(texts), max(3, len(texts) // 750))
    topics, alike, closeness = np.empty_like(vectors), np.empty(len(texts)), np.empty(len(texts))
    for at in range(0, len(texts), _ROWS_AT_ONCE):
        for row, cosines in enumerate(vectors[at : at + _ROWS_AT_ONCE] @ vectors.T, at):
            nearest = np.argpartition(cosines, -few)[-few:]
            topics[row] = cosines[nearest] @ vectors[nearest]
            alike[row], closeness[row] = (cosines > _ALIKE).sum(), cosines[nearest].min()
    topics, uncovered, is_free = _unit(topics), np.ones(len(texts)), np.ones(len(texts), bool)
    picks: list[int] = []
    while len(picks) < size and is_free.any():
        # An oddity, which no other text is close to, is no topic.
        novelty = uncovered**3 * np.minimum(closeness, _CLOSE)
        worth = novelty if len(picks) % 2 else uncovered**3 * alike
        picks.append(pick := int(np.where(is_free, worth, -1).argmax()))
        uncovered = np.minimum(uncovered, 1 - topics @ topics[pick])
        is_free &= vectors @ vectors[pick] < _DUPLICATE
    return dict(zip(picks, _names(picks, topics, words), strict=True))


def _vectors(words: Sequence[list[str]]) -> _Vectors:
    """TF-IDF, in few dimensions: each stem has a random direction, which its hash gives."""
    stems = [sorted({word[:_STEM] for word in own}) or [""] for own in words]
    counts = Counter(stem for own in stems for stem in own)
    vectors = np.empty((len(words), _DIMENSIONS), np.float32)
    for row, own in enumerate(stems):
        hashes = b"".join(shake_128(stem.encode()).digest(_DIMENSIONS // 8) for stem in own)
        directions = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(len(own), -1) - 0.5
        shares = np.array([counts[stem] for stem in own]) / len(words)
        # A word that nobody else uses is most often a name or a slip, and says little.
        vectors[row] = np.log1p(1 / shares) ** 1.5 * np.minimum(1, 1000 * shares) @ directions
    return _unit(vectors)


def _unit(vectors: _Vectors) -> _Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _names(picks: list[int], topics: _Vectors, words: list[list[str]]) -> list[str]:
    """Two words that set a pick's topic apart. Picks of one topic share a name."""
    counts = Counter(word for own in words for word in set(own))
    around = [np.flatnonzero(topics @ topics[pick] > _ALIKE) for pick in picks]
    centres = _unit(np.stack([topics[rows].sum(0) for rows in around]))
    names: list[str] = []
    for rows, centre in zip(around, centres, strict=True):
        shared = Counter(w for row in rows for w in dict.fromkeys(words[row]) if w not in FILLERS)
        telling = sorted(shared, key=lambda w: (len(w) > 3, shared[w] ** 2 / counts[w], len(w)))
        first_like = int((centres @ centre > _SAME_TOPIC).argmax())
        own = "-".join(telling[:-3:-1]) or "other"
        names.append(names[first_like] if first_like < len(names) else own)
    return names
