"""Recommendations for every user, a batch of users at a time, through the same code as a request."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from crossrec.data.dataset import EVERYONE, Dataset, Shard
from crossrec.data.event_types import EventTypes
from crossrec.data.user_rows import UserRows
from crossrec.engine.candidates import Strategy
from crossrec.engine.controls import Controls
from crossrec.engine.engine import Engine
from crossrec.engine.sources import JoinedDomains
from crossrec.files.exporting.recipients import load_recipients, read_shown
from crossrec.files.snapshot import build_dataset, load_catalog, take_snapshot
from crossrec.files.workspace import Workspace, json_pointer, text
from crossrec.files.writing import Destination, write_query
from crossrec.models.base import NOTHING
from crossrec.rules import ListPlan
from crossrec.storage.database import Database
from crossrec.threads import in_parallel

USERS_PER_BATCH = 512
_ROWS_PER_INSERT = 500_000
_STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


class Served(NamedTuple):
    """What an API process would answer with."""

    engine: Engine
    version: str | None
    event_types: EventTypes


class Mailing(NamedTuple):
    """Whom an export is for."""

    shard: Shard = EVERYONE
    users: Path | None = None  # a file of them, in place of everyone with events
    earlier: Sequence[Path] = ()  # exports whose items each user is not shown again


def export_recommendations(
    workspace: Workspace,
    database: Database,
    served: Served,
    plans: Sequence[ListPlan],
    mailing: Mailing,
    destination: Destination,
    report: Callable[[float], None],
) -> None:
    """Each user gets a list for each plan. The plans differ only in their domains."""
    scales = take_snapshot(workspace, database, mailing.shard)
    load_recipients(workspace, database, mailing.users, mailing.shard)
    dataset = build_dataset(workspace, scales, served.event_types, "recipients")
    shown = read_shown(workspace, database, mailing.earlier, served.engine.catalog) if mailing.earlier else None
    load_catalog(workspace, database, [domain for plan in plans for domain in plan.domains])
    workspace.duck.execute("""
        CREATE TABLE ranked (list INT, number INT, rank INT, position INT, score FLOAT, strategy INT);
        CREATE TABLE positions (list INT, domain TEXT, position INTEGER, item_id TEXT)
    """)
    for number, plan in enumerate(plans):
        _store_positions(workspace, number, served.engine.joined(plan.domains))
        waiting: list[dict[str, Any]] = []
        firsts = range(0, len(dataset.histories), USERS_PER_BATCH)
        batches = in_parallel(batch_ranker(served.engine, plan.domains, dataset, plan.controls, shown), firsts)
        for first, batch in zip(firsts, batches, strict=True):
            waiting.append(batch)
            if len(waiting) * USERS_PER_BATCH * plan.controls.k >= _ROWS_PER_INSERT or first == firsts[-1]:
                workspace.duck.register(
                    "batch", {key: np.concatenate([each[key] for each in waiting]) for key in batch}
                )
                workspace.rows("INSERT INTO ranked SELECT ?, * FROM batch", number)
                waiting.clear()
            report((number + first / len(dataset.histories)) / len(plans))
    version = text(served.version) if served.version else "NULL::TEXT"
    chosen = [
        f"{text(name)}, attributes -> {text(json_pointer(name))}" for plan in plans[:1] for name in plan.attributes
    ]
    attributes = (
        f", json_merge_patch('{{}}', json_object({', '.join(dict.fromkeys(chosen))})) AS attributes" if chosen else ""
    )
    query = f"""
        SELECT given_id AS user_id, domain, rank, item_id, score, title, {list(_STRATEGIES)}[strategy + 1] AS strategy,
               {version} AS model_version {attributes}
        FROM ranked JOIN users USING (number) JOIN recipients USING (user_id) JOIN positions USING (list, position)
             LEFT JOIN catalog USING (domain, item_id)
        ORDER BY given_id, list, rank
    """
    write_query(workspace, query, destination)


def _store_positions(workspace: Workspace, number: int, joined: JoinedDomains) -> None:
    for items, first in zip(joined.domains, joined.starts, strict=False):
        workspace.rows(
            "INSERT INTO positions SELECT ?, ?, ? + generate_subscripts(ids, 1) - 1, unnest(ids) "
            "FROM (SELECT ?::JSON::TEXT[] AS ids)",
            *(number, items.domain, first, json.dumps(items.ids(np.arange(items.size)))),
        )


def batch_ranker(
    engine: Engine, domains: Sequence[str], dataset: Dataset, controls: Controls, shown: UserRows | None = None
) -> Callable[[int], dict[str, Any]]:
    """A function from a batch's first user to the columns of its rows."""
    numbers = engine.catalog.renumbering(dataset.items)

    def rank(first: int) -> dict[str, Any]:
        users = np.arange(first, min(first + USERS_PER_BATCH, len(dataset.histories)))
        histories = dataset.histories.of_users(users).renumbered(numbers)
        lists = engine.recommend(domains, histories, controls, shown and shown.of_users(users))
        rows, places = (lists.positions != NOTHING).nonzero()
        return {
            "number": users[rows],
            "rank": places + 1,
            "position": lists.positions[rows, places],
            "score": lists.scores[rows, places],
            "strategy": np.array([_STRATEGIES.index(strategy) for strategy in lists.strategies])[rows],
        }

    return rank
