"""Serves a placement's list in the user's arm of its experiment, and records it."""

import random
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any

from fastapi import Request
from pydantic_core import to_json

from crossrec import clock
from crossrec.results.assignment import hashed_arm
from crossrec.results.attribution import ItemKey
from crossrec.results.interleaving import team_draft
from crossrec.results.schemas import Experiment
from crossrec.schemas import ListRequest
from crossrec.storage.results.assignments import read_arms
from crossrec.storage.results.lists import ListRecord, new_list_id
from crossrec_app.recommendations.rankings import Answer
from crossrec_app.service import Service, Variant
from crossrec_app.web.backend import backend

Make = Callable[[Variant | None], Awaitable[Answer]]
_COINS = random.Random()


async def serve_list(request: Request, asked: ListRequest, user_id: str | None, make: Make) -> Answer:
    """`make` gives the list for an arm, or for none. A request with no user is in no experiment."""
    if asked.placement is None:
        return await make(None)
    service, arm, teams = backend(request).service, None, None
    experiment = service.running_experiment(asked.placement) if user_id else None
    if experiment is None or user_id is None:
        answer = await make(None)
    elif experiment.interleave:
        both = [await make(Variant(asked.placement, each)) for each in experiment.arms]
        answer, teams = await backend(request).score(_interleave, asked, experiment, both)
    else:
        arm = await backend(request).score_together(_find_arms, (experiment, user_id))
        variant = Variant(asked.placement, experiment.arms[arm])
        answer = _external() if variant.arm.external else await make(variant)
    if experiment:
        answer["experiment"] = {"name": experiment.name, "arm": None if arm is None else experiment.arms[arm].name}
    now, items = clock.now(), to_json([(each["domain"], each["item_id"]) for each in answer["items"]]).decode()
    answer["recommendation_id"] = new_list_id(now)
    record = ListRecord(
        *(answer["recommendation_id"], now, asked.placement, answer["model_version"] or "", answer["strategy"]),
        *(user_id, items, experiment.name if experiment else None, arm, teams),
    )
    if not service.recorder.add(record):
        request.state.metrics.count_dropped_list()
    return answer


def _external() -> Answer:
    return {"model_version": None, "strategy": "external", "items": []}


def _find_arms(service: Service, asked: list[tuple[Experiment, str]]) -> list[int]:
    """A stored arm goes before the hash, so that a guest keeps theirs on signing in."""
    stored = read_arms(service.database, [user_id for _, user_id in asked])
    return [stored.get((user_id, each.name), hashed_arm(each, user_id)) for each, user_id in asked]


def _interleave(service: Service, asked: ListRequest, experiment: Experiment, both: list[Answer]) -> tuple[Answer, str]:
    """The mixed list keeps each cap that both arms have, at the looser of the two, so that it holds neither back.

    It names the first arm's version and strategy.
    """
    first, second = ({(each["domain"], each["item_id"]): each for each in answer["items"]} for answer in both)
    live = service.live
    place = experiment.placement
    one, other = (live.rulebook.for_arm(place, arm).placement(place).max_per for arm in experiment.arms)
    caps = getattr(asked, "max_per", None) or {key: max(one[key], other[key]) for key in one.keys() & other}

    @cache
    def capped_values(item: ItemKey) -> list[tuple[str, Any]]:
        items = live.engine.catalog[item[0]]
        known = [at for at in items.positions([item[1]]).tolist() if at >= 0]
        return [(name, key) for name in caps for at in known for key in items.column(name).keys_of(at)]

    def fits(item: ItemKey, others: Sequence[ItemKey]) -> bool:
        counts = Counter(value for each in others for value in capped_values(each))
        return all(counts[value] < caps[value[0]] for value in capped_values(item))

    mixed, teams = team_draft(list(first), list(second), _COINS, fits if caps else None)
    items = [
        second[item] if team == "1" or item not in first else first[item]
        for item, team in zip(mixed, teams, strict=True)
    ]
    return both[0] | {"items": items}, teams
