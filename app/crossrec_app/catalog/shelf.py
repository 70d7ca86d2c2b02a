"""One domain's items as a request sees them: those of the model, and the new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.schemas import Period
from crossrec.scoring.ids import UNKNOWN, ItemIndex
from crossrec.scoring.model import Model
from crossrec.scoring.ranker import Ranker
from crossrec.storage.items import ItemGroup
from crossrec_app.catalog.kinds import Kinds
from crossrec_app.catalog.new_items import NewItems


class Popularity:
    """Scores by position, and the positions from best to worst."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    @cached_property
    def order(self) -> Ints:
        return np.argsort(-self.scores, kind="stable")


@dataclass(frozen=True)
class Shelf:
    """Positions below `trained` are the model's, and new items follow. A change makes a new shelf."""

    domain: str
    index: ItemIndex
    ranker: Ranker | None
    span: slice  # the model's numbers for the trained items
    kind_at: Ints
    popularity: dict[Period, Popularity]
    kinds: Kinds = field(default_factory=Kinds)
    new_positions: dict[str, int] = field(default_factory=dict)
    new_ids: list[str] = field(default_factory=list)
    centroids: dict[str, Floats | None] = field(default_factory=dict)  # a cache, by category
    titles: dict[str, str | None] | None = None  # a cache; None while the domain has no catalog

    @classmethod
    def of(cls, domain: str, model: Model) -> Self:
        ranker = model.rankers.get(domain)
        span = ranker.blend.target if ranker else slice(0, 0)
        likes = Popularity(model.likes[span])
        popularity: dict[Period, Popularity] = {"all_time": likes, "recent": likes}
        return cls(domain, model.items, ranker, span, np.zeros(len(likes.scores), np.int32), popularity)

    def __len__(self) -> int:
        return len(self.kind_at)

    @cached_property
    def trained(self) -> int:
        return int(self.span.stop - self.span.start)

    def positions(self, ids: Sequence[str]) -> Ints:
        """UNKNOWN for an id that is not on the shelf."""
        positions = self.index.find(self.domain, ids)
        untrained = (positions == UNKNOWN).nonzero()[0]
        positions -= self.span.start
        positions[untrained] = [self.new_positions.get(ids[n], UNKNOWN) for n in untrained.tolist()]
        return positions

    def ids(self, positions: Ints) -> list[str]:
        if not self.new_ids:
            return self.index.ids(positions + self.span.start)
        trained = iter(self.index.ids(positions[positions < self.trained] + self.span.start))
        return [next(trained) if at < self.trained else self.new_ids[at - self.trained] for at in positions.tolist()]

    @cached_property
    def new_items(self) -> NewItems:
        return NewItems(
            self.ranker, self.kinds, self.kind_at[: self.trained], self.kind_at[self.trained :], self.centroids
        )

    def with_items(self, groups: Sequence[ItemGroup]) -> Self:
        if not groups:
            return self
        ids = [item_id for group in groups for item_id in group.item_ids]
        shelf, positions = self._including(ids)
        kinds = self.kinds.including([(group.categories, group.available) for group in groups])
        numbers = [kinds.numbers[group.categories, group.available] for group in groups]
        kind_at = shelf.kind_at.copy()
        kind_at[positions] = np.repeat(numbers, [len(group.item_ids) for group in groups])
        moves = zip(*(at[positions[positions < self.trained]].tolist() for at in (shelf.kind_at, kind_at)), strict=True)
        regrouped = not self.centroids or any(kinds.categories[old] != kinds.categories[new] for old, new in moves)
        # A copy, because a request on the old shelf may be about to cache an old title.
        titles = dict(self.titles or {})
        for item_id in titles.keys() & ids if titles else ():
            del titles[item_id]
        return replace(
            shelf, kinds=kinds, kind_at=kind_at, titles=titles, centroids={} if regrouped else self.centroids
        )

    def with_likes(self, likes: dict[str, list[Any]]) -> Self:
        """Takes the result of `count_likes`."""
        shelf, positions = self._including(likes["item_ids"])
        all_time, recent = np.zeros((2, len(shelf)), np.float32)
        all_time[positions], recent[positions] = likes["all_time"], likes["recent"]
        # Among items that are level on recent likes, the all-time favourites come first.
        recent += 0.1 * all_time / (1 + all_time.max(initial=0))
        return replace(shelf, popularity={"all_time": Popularity(all_time), "recent": Popularity(recent)})

    def _including(self, ids: Sequence[str]) -> tuple[Self, Ints]:
        positions = self.positions(ids)
        missing = (positions == UNKNOWN).nonzero()[0]
        if not len(missing):
            return self, positions
        positions[missing] = len(self) + np.arange(len(missing))
        added = [ids[n] for n in missing.tolist()]
        room = (0, len(added))
        return replace(
            self,
            kind_at=np.pad(self.kind_at, room),
            popularity={period: Popularity(np.pad(old.scores, room)) for period, old in self.popularity.items()},
            new_positions=self.new_positions | dict(zip(added, positions[missing].tolist(), strict=True)),
            new_ids=self.new_ids + added,
        ), positions
