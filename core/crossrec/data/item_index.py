"""Translates between external item ids and the numbers that models use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crossrec.arrays import Flags, Ints, brief_kernel, offsets

UNKNOWN = -1


@dataclass(frozen=True)
class ItemIndex:
    """Items are numbered domain by domain.

    The ids and their hash table are plain arrays, not a dict, so that processes share one mapped copy.
    """

    domains: list[str]
    starts: Ints  # (domains + 1,) the first item of each domain
    text: Ints  # the ids in UTF-8, each followed by NUL, which no id holds
    text_starts: Ints  # (items + 1,)
    slots: Ints  # open addressing: an item number, or UNKNOWN

    @classmethod
    def of(cls, ids: Mapping[str, Sequence[str]]) -> Self:
        starts = offsets([len(domain_ids) for domain_ids in ids.values()])
        text = _encode([item_id for domain_ids in ids.values() for item_id in domain_ids])
        text_starts = np.append(0, np.flatnonzero(text == 0) + 1)
        index = cls(list(ids), starts, text, text_starts, np.full(2 * starts[-1] + 1, UNKNOWN, np.int32))
        _probe(starts, text, text_starts, index.slots, index.domain_of(np.arange(len(index))), text, True)
        return index

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def domain_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.domains)}

    def span(self, domain: int) -> slice:
        return slice(int(self.starts[domain]), int(self.starts[domain + 1]))

    def span_of(self, domain: str) -> slice:
        """The numbers of a domain's items, which are none if the index lacks it."""
        return self.span(self.domain_numbers[domain]) if domain in self.domain_numbers else slice(0, 0)

    def subset(self, kept: Flags) -> Self:
        """An index of some of the items, in the same order. A domain with none is left out."""
        numbers = np.split(kept.nonzero()[0], kept.nonzero()[0].searchsorted(self.starts[1:]))
        return self.of({name: self.ids(each) for name, each in zip(self.domains, numbers, strict=False) if len(each)})

    def domain_of(self, items: Ints) -> Ints:
        return self.starts.searchsorted(items, side="right") - 1

    def find(self, domains: str | Sequence[str], ids: Sequence[str]) -> Ints:
        """The number of each item, or UNKNOWN. `domains` is one name for all the ids, or one for each."""
        known = self.domain_numbers
        if isinstance(domains, str):
            numbers = np.full(len(ids), known.get(domains, UNKNOWN), np.int64)
        else:
            numbers = np.array([known.get(name, UNKNOWN) for name in domains], np.int64)
        return _probe(self.starts, self.text, self.text_starts, self.slots, numbers, _encode(ids), False)

    def numbers_in(self, other: "ItemIndex") -> Ints:
        """The number that each of these items has in another index, or UNKNOWN."""
        domains = np.array([other.domain_numbers.get(name, UNKNOWN) for name in self.domains], np.int64)
        each = domains.repeat(np.diff(self.starts))
        return _probe(other.starts, other.text, other.text_starts, other.slots, each, self.text, False)

    def ids(self, items: Ints) -> list[str]:
        return _gather(self.text, self.text_starts, items).tobytes().decode().split("\0")[:-1]


def _encode(ids: Sequence[str]) -> Ints:
    return np.frombuffer(bytearray("\0".join([*ids, ""]), "utf-8"), np.uint8)


@brief_kernel
def _probe(starts: Ints, text: Ints, text_starts: Ints, slots: Ints, domains: Ints, wanted: Ints, add: bool) -> Ints:
    """Looks up each id in `wanted`. With `add`, the n-th one is entered as item n."""
    found = np.empty(len(domains), np.int64)
    end = -1
    for n in range(len(domains)):
        begin = end = end + 1
        digest = np.uint64(domains[n] + 1)
        while wanted[end] != 0:  # FNV-1a
            digest = (digest ^ np.uint64(wanted[end])) * np.uint64(0x100000001B3)
            end += 1
        slot = np.int64(digest % np.uint64(len(slots)))
        found[n] = UNKNOWN
        while domains[n] != UNKNOWN and slots[slot] != UNKNOWN:
            item = slots[slot]
            if starts[domains[n]] <= item < starts[domains[n] + 1]:
                at = begin
                while at <= end and wanted[at] == text[text_starts[item] + at - begin]:
                    at += 1
                if at > end:
                    found[n] = item
                    break
            slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
        if add:
            slots[slot] = n
    return found


@brief_kernel
def _gather(text: Ints, text_starts: Ints, items: Ints) -> Ints:
    size = 0
    for item in items:
        size += text_starts[item + 1] - text_starts[item]
    gathered = np.empty(size, np.uint8)
    size = 0
    for item in items:
        for at in range(text_starts[item], text_starts[item + 1]):
            gathered[size] = text[at]
            size += 1
    return gathered
