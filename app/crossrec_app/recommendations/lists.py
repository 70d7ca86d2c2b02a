"""The one path from histories to lists, for requests and exports alike. It works on positions in a shelf."""

from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.schemas import Period, Strategy
from crossrec.scoring.histories import Histories
from crossrec.scoring.ids import UNKNOWN
from crossrec.scoring.ranker import Group, Queries, best_first
from crossrec.scoring.scan import NOTHING, Filter
from crossrec_app.catalog.new_items import UNKNOWN_SCORE
from crossrec_app.catalog.shelf import Shelf

_STRATEGIES: dict[int, Strategy] = {Group.WARM: "personalized", Group.COLD: "cross_domain", Group.EMPTY: "popular"}


class Listing(NamedTuple):
    positions: Ints
    scores: Floats

    def take(self, places: Ints | slice) -> "Listing":
        return Listing(self.positions[places], self.scores[places])


class Audience(NamedTuple):
    """Some users, ready to be scored against one domain."""

    strategies: list[Strategy]
    queries: Queries | None  # None if all of them get the popular items


def audience_for(shelf: Shelf, histories: Histories) -> Audience:
    if shelf.ranker is None:
        return Audience(["popular"] * len(histories), None)
    blend = shelf.ranker.blend
    likes = blend.likes(histories)
    groups = blend.groups(likes)
    strategies = [_STRATEGIES[group if blend.personal[group] else Group.EMPTY] for group in groups.tolist()]
    return Audience(strategies, blend.queries(likes, groups) if set(strategies) != {"popular"} else None)


def top(shelf: Shelf, audience: Audience, allowed: Filter, k: int, period: Period = "all_time") -> list[Listing]:
    """Each user's best k among the items that the filter allows."""
    listings = _top_scored(shelf, audience.queries, allowed, k) if audience.queries else {}
    for user, strategy in enumerate(audience.strategies):
        if strategy == "popular":
            popularity = shelf.popularity[period]
            positions = allowed.first(user, popularity.order, k)
            listings[user] = Listing(positions, popularity.scores[positions])
    return list(listings.values())


def top_new(shelf: Shelf, audience: Audience, allowed: Filter, k: int, period: Period) -> Listing:
    """The first user's best k among the new items alone."""
    if audience.queries:
        return _best_new(shelf, shelf.new_items.scores(audience.queries.vectors[0]), allowed, 0, k)
    return _best_new(shelf, shelf.popularity[period].scores[shelf.trained :], allowed, 0, k)


def score(shelf: Shelf, audience: Audience, positions: Ints) -> Floats:
    """The first user's scores for some positions, which may be UNKNOWN."""
    scores = np.full(len(positions), UNKNOWN_SCORE, np.float32)
    known = positions != UNKNOWN
    if shelf.ranker is None or audience.queries is None:
        scores[known] = shelf.popularity["all_time"].scores[positions[known]]
        return scores
    new = positions >= shelf.trained
    trained = known & ~new
    scores[trained] = shelf.ranker.blend.scores(audience.queries, positions[trained][None])[0]
    if new.any():
        scores[new] = shelf.new_items.scores(audience.queries.vectors[0])[positions[new] - shelf.trained]
    return scores


def joined(first: Listing, second: Listing) -> Listing:
    return Listing(np.append(first.positions, second.positions), np.append(first.scores, second.scores))


def merged(first: Listing, second: Listing) -> Listing:
    together = joined(first, second)
    return together.take(best_first(*together))


def _top_scored(shelf: Shelf, queries: Queries, allowed: Filter, k: int) -> dict[int, Listing]:
    assert shelf.ranker
    positions, scores = shelf.ranker.top(queries, allowed, k)
    lengths = (positions != NOTHING).sum(axis=1).tolist()
    listings = {user: Listing(positions[user, :n], scores[user, :n]) for user, n in enumerate(lengths)}
    if shelf.new_ids:
        for user in (shelf.new_items.ceilings(queries.vectors) > scores[:, -1]).nonzero()[0].tolist():
            new = _best_new(shelf, shelf.new_items.scores(queries.vectors[user]), allowed, user, k)
            listings[user] = merged(listings[user], new).take(slice(k))
    return listings


def _best_new(shelf: Shelf, scores: Floats, allowed: Filter, user: int, k: int) -> Listing:
    positions = allowed.first(user, shelf.trained + np.argsort(-scores, kind="stable"), k)
    return Listing(positions, scores[positions - shelf.trained])
