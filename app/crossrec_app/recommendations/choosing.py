"""Applies a request's controls to one user's list: filters, reserved places and diversity."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Ints
from crossrec.schemas import ListOptions, Period
from crossrec.scoring.scan import Filter
from crossrec_app.catalog.shelf import Shelf
from crossrec_app.recommendations import lists
from crossrec_app.recommendations.diversity import diversify, pool_size
from crossrec_app.recommendations.lists import Audience, Listing


class Wish(NamedTuple):
    options: ListOptions
    hidden: Ints = np.empty(0, np.int64)  # positions of trained items
    hidden_ids: Sequence[str] = ()
    period: Period = "all_time"
    reserved: int = 0  # places for new items


def choose(shelf: Shelf, audience: Audience, wish: Wish) -> Listing:
    options, blocked = wish.options, wish.hidden
    if ids := [*wish.hidden_ids, *options.exclude]:
        blocked = np.append(blocked, shelf.positions(ids))
    admitted = shelf.kinds.admitted(options.categories, options.exclude_categories)

    def without(positions: Ints) -> Filter:
        return Filter(shelf.kind_at, admitted, np.array([0, len(positions)]), positions)

    def best(k: int, blocked: Ints) -> Listing:
        (pool,) = lists.top(shelf, audience, without(blocked), pool_size(k, options.diversity), wish.period)
        return diversify(shelf, pool, k, options.diversity)

    if not wish.reserved:
        return best(options.k, blocked)
    new = lists.top_new(shelf, audience, without(blocked), min(wish.reserved, options.k), wish.period)
    if len(new.positions) == options.k:
        return new
    rest = best(options.k - len(new.positions), np.append(blocked, new.positions))
    return lists.joined(rest, new) if options.diversity else lists.merged(rest, new)
