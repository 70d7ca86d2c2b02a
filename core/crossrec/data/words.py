"""Items as TF-IDF vectors of the words in their titles, categories, descriptions and attributes."""

import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from crossrec.arrays import Floats, Ints, find_keys, kernel, offsets
from crossrec.data.attributes import type_of
from crossrec.text import fold

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese. Pairs of letters stand in.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[\w\u0900-\u0dff])+)")  # `\w` lacks Indic vowel signs
_MARKUP = re.compile(r"<[^<>]*>|&#?\w+;")
DESCRIPTION_READ = 2_000  # characters
_LONGEST_TEXT = 80  # words of a title or a description
_PAIR_WEIGHT, _DESCRIPTION_WEIGHT = 0.5, 0.3  # beside a word of the title
_ATTRIBUTE_WEIGHT, _NUMBER_WEIGHT = 0.7, 0.4
_RARITY_POWER = 2  # above plain TF-IDF's 1, since a shared brand or product line tells far more than a shared noun


class ItemText(NamedTuple):
    title: str | None = None
    categories: Sequence[str] = ()
    description: str | None = None
    attributes: str | None = None  # as JSON


@dataclass(frozen=True)
class WordRows:
    """Item i has the words `words[starts[i]:starts[i + 1]]`, by their numbers in a vocabulary."""

    starts: Ints
    words: Ints
    weights: Floats  # a row's length is at most 1

    def __len__(self) -> int:
        return len(self.starts) - 1

    def row(self, item: int) -> tuple[Ints, Floats]:
        entries = slice(self.starts[item], self.starts[item + 1])
        return self.words[entries], self.weights[entries]

    def take(self, items: Ints) -> Self:
        return type(self)(*_take(self.starts, self.words, self.weights, items.astype(np.int64)))

    def replacing(self, items: Ints, rows: "WordRows") -> "WordRows":
        """With these rows for some distinct items, or itself if it has them already."""
        old = self.take(items)
        if all(np.array_equal(one, other) for one, other in zip(vars(old).values(), vars(rows).values(), strict=True)):
            return self
        sources = np.arange(len(self))
        sources[items] = len(self) + np.arange(len(items))
        return WordRows.joined([self, rows]).take(sources)

    def padded(self, count: int) -> "WordRows":
        """With so many more items, which have no words."""
        return WordRows(np.pad(self.starts, (0, count), "edge"), self.words, self.weights)

    @staticmethod
    def joined(parts: Sequence["WordRows"]) -> "WordRows":
        if len(filled := [each for each in parts if len(each)]) < 2:
            return next(iter(filled), NO_WORDS)
        lengths, words, weights = zip(
            *((np.diff(each.starts), each.words, each.weights) for each in filled), strict=True
        )
        return WordRows(offsets(np.concatenate(lengths)), np.concatenate(words), np.concatenate(weights))


NO_WORDS = WordRows(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


@kernel
def _take(starts: Ints, words: Ints, weights: Floats, items: Ints) -> tuple[Ints, Ints, Floats]:
    taken = np.zeros(len(items) + 1, np.int64)
    for n, item in enumerate(items):
        taken[n + 1] = taken[n] + starts[item + 1] - starts[item]
    taken_words, taken_weights = np.empty(taken[-1], np.int32), np.empty(taken[-1], np.float32)
    for n, item in enumerate(items):
        for at in range(taken[n + 1] - taken[n]):
            taken_words[taken[n] + at], taken_weights[taken[n] + at] = (
                words[starts[item] + at],
                weights[starts[item] + at],
            )
    return taken, taken_words, taken_weights


@dataclass(frozen=True)
class Vocabulary:
    """The words that at least two items share. A word is known by its hash, so no text is stored."""

    hashes: Ints  # sorted
    rarities: Floats  # a power of the inverse document frequency of each

    def __len__(self) -> int:
        return len(self.hashes)

    @classmethod
    def of(cls, texts: Iterable[ItemText]) -> tuple[Self, WordRows]:
        """Also returns the texts' rows."""
        terms = _Terms.of(texts)
        hashes, counts = np.unique(terms.hashes, return_counts=True)
        rarities = np.log((np.count_nonzero(terms.lengths) + 1) / counts[counts > 1]) ** _RARITY_POWER
        vocabulary = cls(hashes[counts > 1], rarities.astype(np.float32))
        return vocabulary, vocabulary._rows(terms)

    def encode(self, texts: Iterable[ItemText]) -> WordRows:
        return self._rows(_Terms.of(texts))

    def _rows(self, terms: "_Terms") -> WordRows:
        words = find_keys(self.hashes, terms.hashes)
        known = words >= 0
        owners, words = np.arange(len(terms.lengths)).repeat(terms.lengths)[known], words[known]
        weights = terms.weights[known] * self.rarities[words]
        weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        starts = owners.searchsorted(np.arange(len(terms.lengths) + 1))
        return WordRows(starts, words.astype(np.int32), weights.astype(np.float32))


class _Terms(NamedTuple):
    """The distinct terms of some texts, text by text."""

    lengths: Ints
    hashes: Ints
    weights: Floats

    @classmethod
    def of(cls, texts: Iterable[ItemText]) -> "_Terms":
        found = [_count_terms(text) for text in texts]
        hashes = np.array([zlib.crc32(term.encode()) for term in chain.from_iterable(found)], np.int64)
        counts = np.fromiter(chain.from_iterable(each.values() for each in found), np.float64)
        return cls(
            np.array([len(each) for each in found], int), hashes, np.where(counts > 1, 1 + np.log(counts), counts)
        )


def _count_terms(text: ItemText) -> dict[str, float]:
    if not any(text):
        return {}
    title = _split(text.title or "")
    terms: dict[str, float] = dict.fromkeys(
        _split(_MARKUP.sub(" ", (text.description or "")[:DESCRIPTION_READ])), _DESCRIPTION_WEIGHT
    )
    terms |= dict.fromkeys(map(" ".join, pairwise(title)), _PAIR_WEIGHT)
    terms |= dict.fromkeys((f"\0{category}" for category in text.categories), 1)
    terms |= _attribute_terms(text.attributes) if text.attributes else {}
    return terms | Counter([*title, *dict.fromkeys(_split(" ".join(text.categories)))])


def _attribute_terms(attributes: str) -> dict[str, float]:
    """A value is one term, and a number counts by its power of two, so that prices of one class match."""
    terms = {}
    for name, value in json.loads(attributes).items():
        if type_of(value) == "number":
            terms[f"{name}\0{math.frexp(value)[1]}"] = _NUMBER_WEIGHT
        else:
            values = value[:_LONGEST_TEXT] if isinstance(value, list) else [value]
            terms |= {f"{name}\0{each}": _ATTRIBUTE_WEIGHT / math.sqrt(len(values)) for each in values}
    return terms


def _split(text: str) -> list[str]:
    words: list[str] = []
    for unspaced, word in _WORD.findall(fold(text)):
        words += map("".join, pairwise(unspaced)) if len(unspaced) > 1 else [unspaced or word]
    return words[:_LONGEST_TEXT]
