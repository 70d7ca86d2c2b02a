"""The items of all domains in memory, and the numbers that histories know them by."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossrec.arrays import Ints, offsets
from crossrec.data.item_index import UNKNOWN, ItemIndex
from crossrec.data.words import WordRows
from crossrec.engine.domain_catalog import DomainCatalog
from crossrec.models.inputs import NewWords
from crossrec.models.model import Model


@dataclass(frozen=True)
class Catalog:
    """A trained item has the model's number. New items are numbered after all of those, domain by domain.

    Adding an item can change the numbers of other new ones, so a number holds for one Catalog object only.
    """

    model: Model
    domains: dict[str, DomainCatalog] = field(default_factory=dict)
    _new_words: list[NewWords] = field(default_factory=list)  # a cache

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model, {name: DomainCatalog.of(name, model) for name in model.items.domains})

    def __getitem__(self, domain: str) -> DomainCatalog:
        """A domain that it has not heard of is empty."""
        return self.domains.get(domain) or DomainCatalog.of(domain, self.model)

    def with_domain(self, items: DomainCatalog) -> Self:
        if self.domains.get(items.domain) is items:
            return self  # with its caches
        old, domains = self.domains.get(items.domain), self.domains | {items.domain: items}
        return replace(
            self, domains=domains, _new_words=self._new_words if old and old.new_words is items.new_words else []
        )

    def numbers(self, domain: str, positions: Ints) -> Ints:
        """The numbers of some positions in a domain. UNKNOWN stays so."""
        items = self[domain]
        shifts = np.where(positions < items.trained, items.span.start, self.new_span(domain).start - items.trained)
        return np.where(positions == UNKNOWN, UNKNOWN, positions + shifts)

    def positions(self, domain: str, numbers: Ints) -> Ints:
        """The positions of some numbers in a domain; UNKNOWN for those of other domains."""
        items, new = self[domain], self.new_span(domain)
        positions = np.where(
            (numbers >= items.span.start) & (numbers < items.span.stop), numbers, UNKNOWN + items.span.start
        )
        positions = positions - np.int64(items.span.start)
        if items.new_ids:
            is_new = (numbers >= new.start) & (numbers < new.stop)
            positions[is_new] = numbers[is_new] - (new.start - items.trained)
        return positions

    def new_number(self, domain: str, item_id: str) -> int:
        """The number of an item that the model lacks, or UNKNOWN."""
        items = self.domains.get(domain)
        if items is None or item_id not in items.new_positions:
            return UNKNOWN
        return int(self.new_span(domain).start + items.new_positions[item_id] - items.trained)

    def find(self, domains: Sequence[str], ids: Sequence[str]) -> Ints:
        """The number of each item, or UNKNOWN."""
        numbers = self.model.items.find(domains, ids)
        untrained = (numbers == UNKNOWN).nonzero()[0]
        numbers[untrained] = [self.new_number(domains[n], ids[n]) for n in untrained.tolist()]
        return numbers

    def key(self, number: int) -> tuple[str, str]:
        """The domain and the id of an item."""
        index = self.model.items
        if number < len(index):
            return index.domains[int(index.domain_of(np.array(number)))], index.ids(np.array([number]))[0]
        domain, span = next(each for each in self._new_spans.items() if number < each[1].stop)
        return domain, self.domains[domain].new_ids[number - span.start]

    def renumbering(self, index: ItemIndex) -> Ints:
        """The number that each item of another index has here, or UNKNOWN."""
        numbers = index.numbers_in(self.model.items)
        untrained = (numbers == UNKNOWN).nonzero()[0]
        keys = zip(index.domain_of(untrained).tolist(), index.ids(untrained), strict=True)
        numbers[untrained] = [self.new_number(index.domains[domain], item_id) for domain, item_id in keys]
        return numbers

    def new_span(self, domain: str) -> slice:
        """The numbers of a domain's new items."""
        return self._new_spans.get(domain, slice(0, 0))

    @property
    def new_words(self) -> NewWords:
        if not self._new_words:
            domains = list(self.domains.values()) if self.model.vocabulary else []
            spans = np.array([(each.span.start, each.span.stop) for each in domains], np.int64).reshape(-1, 2)
            rows, counts = (
                WordRows.joined([each.new_words for each in domains]),
                [len(each.new_ids) for each in domains],
            )
            self._new_words.append(NewWords(len(self.model.items), rows, spans.repeat(np.array(counts, int), axis=0)))
        return self._new_words[0]

    @cached_property
    def _new_spans(self) -> dict[str, slice]:
        starts = (len(self.model.items) + offsets([len(each.new_ids) for each in self.domains.values()])).tolist()
        return {name: slice(starts[n], starts[n + 1]) for n, name in enumerate(self.domains)}
