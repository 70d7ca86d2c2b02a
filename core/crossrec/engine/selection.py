"""Applies the controls to some users' lists: filters, reserved places and diversity."""

import numpy as np

from crossrec.arrays import Ints
from crossrec.engine.candidates import Candidates
from crossrec.engine.controls import Controls
from crossrec.engine.diversity import diversify, pool_size
from crossrec.engine.retrieval import retrieve, retrieve_new
from crossrec.engine.scoring import Scorer
from crossrec.models.scan import Filter


def allowed_by(scorer: Scorer, hidden_starts: Ints, hidden: Ints, controls: Controls) -> Filter:
    """User u is not shown the positions `hidden[hidden_starts[u]:hidden_starts[u + 1]]`."""
    items = scorer.items
    admitted = items.groups.admitted(controls.categories, controls.exclude_categories)
    allowed = Filter(items.group_at, admitted, hidden_starts, hidden)
    if not controls.exclude:
        return allowed
    return allowed.blocking(np.tile(items.positions(controls.exclude), (len(scorer.strategies), 1)))


def select(scorer: Scorer, allowed: Filter, controls: Controls) -> Candidates:
    """The finished lists."""
    users, k = len(scorer.strategies), controls.k
    if not controls.new_items:
        return _best(scorer, allowed, controls)
    new = retrieve_new(scorer, allowed, min(controls.new_items, k))
    lists = _best(scorer, allowed.blocking(new.positions), controls).cut_to(k - new.lengths).joined(new)
    return lists.take(np.tile(np.arange(k), (users, 1))) if controls.diversity else lists.best(k)


def _best(scorer: Scorer, allowed: Filter, controls: Controls) -> Candidates:
    if not controls.diversity:
        return retrieve(scorer, allowed, controls.k)
    return diversify(scorer.items, retrieve(scorer, allowed, pool_size(controls.k)), controls.k, controls.diversity)
