"""Answers the ordinary requests for recommendations that are waiting, with one query and one pass of the engine."""

from contextlib import suppress
from itertools import chain

from crossrec.data.events import EventRules
from crossrec.engine.user_events import UserEvents
from crossrec.errors import CrossrecError
from crossrec.rules import ListPlan
from crossrec.schemas import RecommendationQuery
from crossrec.storage.events import read_short_histories
from crossrec_app.recommendations.rankings import Answer, answers
from crossrec_app.service import Service, Variant
from crossrec_app.state.live import Live

_MOST_ITEMS, _MOST_EXCLUDED = 100, 1_000  # a larger request would hold the others up


def recommend_together(
    service: Service, asked: list[tuple[RecommendationQuery, Variant | None]]
) -> list[Answer | None]:
    """None for a request that must be answered alone: one that is costly, or is to be refused."""
    usual, plans = service.current(), dict[int, tuple[Live, ListPlan]]()
    for n, (request, variant) in enumerate(asked):
        with suppress(CrossrecError):
            live = service.current(variant) if variant else usual
            plan = live.rulebook.plan(request)
            is_long = request.user_id is not None and request.user_id in service.long_histories
            if _is_ordinary(plan) and not is_long and live.scales.keys() >= set(plan.domains):
                plans[n] = live, plan
    read = read_short_histories(service.database, [asked[n][0].user_id for n in plans])
    events = {n: rows for n, rows in zip(plans, read, strict=True) if rows is not None}
    found: list[Answer | None] = [None] * len(asked)
    while events:
        live, plan = plans[next(iter(events))]
        engine, rules = live.engine, EventRules(service.settings.event_types, live.scales)
        alike = {n: events.pop(n) for n in list(events) if plans[n][0].engine is engine and plans[n][1] == plan}
        stored = UserEvents.of([*chain.from_iterable(alike.values())], engine.model.items, rules)
        histories = stored.history(engine.catalog, [len(rows) for rows in alike.values()])
        listed = engine.recommend(plan.domains, histories, plan.controls)
        for n, answer in zip(alike, answers(live, plan, listed), strict=True):
            found[n] = answer
    return found


def _is_ordinary(plan: ListPlan) -> bool:
    return not plan.explain and plan.controls.k <= _MOST_ITEMS and len(plan.controls.exclude) <= _MOST_EXCLUDED
