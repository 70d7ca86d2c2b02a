"""Cuts the data down as the papers do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossrec.arrays import Flags
from crossrec.data.dataset import Dataset
from crossrec.data.histories import Histories
from crossrec.data.item_features import ItemFeatures
from crossrec.errors import TrainingError, UnknownDomainError

FEWEST_EVENTS = 5
_FEWEST_USERS = 20


def in_domains(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """With no names, all of them."""
    index, wanted = dataset.items, [name.strip().lower() for name in names]
    if not dataset.events:
        raise TrainingError("there are no events; add some with `crossrec import events`")
    if unknown := [name for name in wanted if name not in index.domains]:
        raise UnknownDomainError(unknown[0], index.domains, field="--domain")
    chosen = np.isin(index.domains, wanted or index.domains)
    return subset(dataset, chosen[index.domain_of(dataset.interactions.items)])


def shared_core(dataset: Dataset) -> Dataset:
    """ETL's section 4.1: likes only, until every user has five in every domain and every item has five.

    A rating is a like from the middle of its scale on, which on the paper's scale is 3.
    """
    rows, domain_count = dataset.interactions, len(dataset.items.domains)
    users, domains = rows.users.astype(np.int64), dataset.items.domain_of(rows.items)
    kept, before = rows.weights > 0, -1
    while before != (before := kept.sum()):
        counts = np.bincount(users[kept] * domain_count + domains[kept], minlength=len(rows) * domain_count)
        active = counts.reshape(-1, domain_count).min(axis=1) >= FEWEST_EVENTS
        kept &= active[users]
        kept &= np.bincount(rows.items[kept], minlength=len(dataset.items))[rows.items] >= FEWEST_EVENTS
    if (left := len(np.unique(users[kept]))) < _FEWEST_USERS:
        raise TrainingError(
            f"the paper's preparation leaves {left} users: it keeps those with {FEWEST_EVENTS} likes in each of "
            f"{', '.join(dataset.items.domains)}, of items that {FEWEST_EVENTS} such users like. "
            "Choose domains that share more users with --domain"
        )
    core = subset(dataset, kept)
    ones = np.ones_like(core.histories.weights)
    return replace(core, histories=replace(core.histories, weights=ones, hides=ones > 0))


def densest_corner(dataset: Dataset, size: int) -> Dataset:
    """The ratings that the `size` keenest raters of the `size` most rated items gave those."""
    rows = dataset.interactions
    kept = ~np.isnan(rows.ratings)
    for keys in (rows.items, rows.users):
        kept &= np.isin(keys, np.argsort(-np.bincount(keys[kept]), kind="stable")[:size])
    return subset(dataset, kept)


def subset(dataset: Dataset, kept: Flags) -> Dataset:
    """Some of the interactions, as one event each. Users, items and domains that have none left are dropped."""
    rows = dataset.interactions.where(kept)
    used = np.bincount(rows.items, minlength=len(dataset.items)) > 0
    events = Histories.of_likes(np.unique(rows.starts), (used.cumsum() - 1)[rows.items])
    events = replace(
        events, weights=rows.weights, hides=rows.owned | rows.rejected, ratings=rows.ratings, times=rows.times
    )
    items, arrivals = dataset.items.subset(used), np.zeros(len(rows.items), np.int64)
    return Dataset(
        items, ItemFeatures.blank(len(items)), dataset.scales, events, arrivals, dataset.snapshot_at, len(arrivals)
    )


def describe(dataset: Dataset) -> str:
    index = dataset.items
    counts = np.bincount(index.domain_of(dataset.interactions.items))
    parts = (
        f"{name} has {items:,} items and {count:,} events"
        for name, items, count in zip(index.domains, np.diff(index.starts), counts, strict=True)
    )
    return f"The prepared data has {len(dataset.interactions):,} users; {', '.join(parts)}."
