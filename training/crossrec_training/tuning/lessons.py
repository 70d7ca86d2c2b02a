"""Replays held-out requests to collect what a re-ranker learns from: candidates, their signals and the targets."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints
from crossrec.data.histories import Histories
from crossrec.engine.candidates import Candidates
from crossrec.engine.controls import Controls
from crossrec.engine.engine import Engine
from crossrec.models.base import NOTHING
from crossrec_training.evaluation.cases import Cases
from crossrec_training.evaluation.replay import K, Replay
from crossrec_training.models.reranker import Examples

_RANDOM_TRAINED, _RANDOM_NEW = 24, 8  # negatives from outside the pool, so that it learns to score any item
_OUTSIDE_POOL = 0.4  # the weight of a target that retrieval missed: getting the top of a list right matters more
_QUIET = 0.06  # the share of the requests that are moved to when the log has long gone quiet
_ANONYMOUS = 0.06  # the share that lose their history
MADE_COLD = 0.04  # the share that lose their history in the domain
_LONG_AFTER = 3 * 365 * clock.DAY


class Lesson(NamedTuple):
    """A row has a request's targets and random negatives, and after them its pool."""

    examples: Examples
    first_scores: Floats  # (requests, candidates) by the first stage
    in_pool: Flags  # (requests, candidates)
    is_target: Flags  # (cases, candidates)


def collect(
    replay: Replay,
    domain: str,
    cases: Cases,
    held_out: Flags,
    rng: np.random.Generator,
    *,
    repeats: bool,
    baskets: bool,
) -> Lesson:
    """Some requests that are not held out become kinds that serving meets, and that the log has too few of."""
    requests, draws = cases.targets.requests, np.where(held_out, np.nan, rng.random(len(held_out)))
    if not baskets:
        own, here = draws[cases.histories.users], cases.histories.within(replay.timeline.dataset.items.span_of(domain))
        cases = cases.with_events(~(own > 1 - _ANONYMOUS - MADE_COLD * here))
    wanted = replay.target_positions(domain, cases)
    extra, stands_for = _extra_candidates(replay, domain, requests, wanted, rng)
    pool = _replay(replay, domain, cases, extra, draws < _QUIET, Controls(K, include_seen=repeats), baskets)
    assert pool.signals is not None

    is_target, is_real = pool.positions[requests] == wanted[:, None], pool.positions != NOTHING
    in_pool, targets = np.arange(pool.positions.shape[1]) >= extra.shape[1], np.zeros(is_real.shape, np.float32)
    # A large order tells more than a small one, though not in proportion.
    weights = cases.weights * np.sqrt(np.bincount(requests))[requests]
    np.add.at(targets, requests, is_target * weights[:, None] * np.where(in_pool, 1, _OUTSIDE_POOL))
    stands_for = np.where(is_real, np.pad(stands_for, (0, in_pool.sum())), -np.inf).astype(np.float32)
    return Lesson(Examples(pool.signals, stands_for, targets, held_out), pool.scores, in_pool & is_real, is_target)


def _extra_candidates(
    replay: Replay, domain: str, requests: Ints, wanted: Ints, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Each request's targets and random negatives, and the log of how many items each column stands for."""
    items, columns = replay.catalog[domain], np.arange(len(requests)) - requests.searchsorted(requests)
    parts, stands_for = [np.full((requests[-1] + 1, columns.max() + 1), NOTHING)], [0.0] * (columns.max() + 1)
    parts[0][requests, columns] = wanted
    for first, stop, most in ((0, items.trained, _RANDOM_TRAINED), (items.trained, items.size, _RANDOM_NEW)):
        if count := min(most, stop - first):
            parts.append(rng.integers(first, stop, (len(parts[0]), count)))
            stands_for += [np.log((stop - first) / count)] * count
    return np.hstack(parts), np.array(stands_for)


def _replay(
    replay: Replay, domain: str, cases: Cases, extra: Ints, quiet: Flags, controls: Controls, baskets: bool
) -> Candidates:
    times = cases.request_times

    def answer(engine: Engine, histories: Histories, own: Ints) -> list[tuple[Ints, Candidates]]:
        found = []
        for places in (each.nonzero()[0] for each in (quiet[own], ~quiet[own]) if each.any()):
            some, shift = histories.of_users(places), _LONG_AFTER * quiet[own[places[0]]]
            some = replace(some, times=some.times + shift) if baskets else some
            at = controls._replace(at=times[own[places]] + shift)
            pool = engine.examples(domain, some, extra[own[places]], at, baskets=baskets)
            found.append((own[places], pool._replace(signals=np.asarray(pool.signals, np.float16))))
        return found

    parts = [part for _, found in replay.serve(domain, cases, answer) for part in found]
    count = sum(len(model.signals) for model in replay.model.rankers[domain].blend.informants.values())
    width = max(each.positions.shape[1] for _, each in parts)
    positions, scores = np.full((len(extra), width), NOTHING), np.zeros((len(extra), width), np.float32)
    signals = np.zeros((len(extra), count, width), np.float16)
    while parts:
        own, each = parts.pop()
        assert each.signals is not None
        for whole, part in ((positions, each.positions), (scores, each.scores), (signals, each.signals)):
            whole[own, ..., : each.positions.shape[1]] = np.roll(part, extra.shape[1], axis=-1)
    return Candidates(positions, scores, [], signals)
