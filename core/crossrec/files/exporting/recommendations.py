"""Recommendations for every user, a batch of users at a time, through the same code as a request."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

import numpy as np

from crossrec.data.dataset import Dataset, Shard
from crossrec.data.event_types import EventTypes
from crossrec.engine.candidates import Strategy
from crossrec.engine.controls import Controls
from crossrec.engine.engine import Engine
from crossrec.files.exporting.tables import chosen_domains
from crossrec.files.snapshot import build_dataset, load_catalog, take_snapshot
from crossrec.files.workspace import Workspace, text
from crossrec.files.writing import Destination, write_query
from crossrec.models.base import NOTHING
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


def export_recommendations(
    workspace: Workspace,
    database: Database,
    served: Served,
    domain: str | None,
    shard: Shard,
    k: int,
    destination: Destination,
    report: Callable[[float], None],
) -> None:
    scales = take_snapshot(workspace, database)
    domains = chosen_domains(scales, domain)
    dataset = build_dataset(workspace, scales, served.event_types, shard)
    load_catalog(workspace, database, domains)
    workspace.duck.execute("""
        CREATE TABLE ranked (domain TEXT, number INT, rank INT, position INT, score FLOAT, strategy INT);
        CREATE TABLE positions (domain TEXT, position INTEGER, item_id TEXT)
    """)
    for done, name in enumerate(domains):
        items = served.engine.catalog[name]
        ids = json.dumps(items.ids(np.arange(items.size)))
        workspace.rows(
            "INSERT INTO positions SELECT ?, generate_subscripts(ids, 1) - 1, unnest(ids) "
            "FROM (SELECT ?::JSON::TEXT[] AS ids)",
            name,
            ids,
        )
        waiting: list[dict[str, Any]] = []
        firsts = range(0, len(dataset.histories), USERS_PER_BATCH)
        for first, batch in zip(
            firsts, in_parallel(batch_ranker(served.engine, name, dataset, k), firsts), strict=True
        ):
            waiting.append(batch)
            if len(waiting) * USERS_PER_BATCH * k >= _ROWS_PER_INSERT or first == firsts[-1]:
                workspace.duck.register(
                    "batch", {key: np.concatenate([each[key] for each in waiting]) for key in batch}
                )
                workspace.rows("INSERT INTO ranked SELECT ?, * FROM batch", name)
                waiting.clear()
            report((done + first / len(dataset.histories)) / len(domains))
    version = text(served.version) if served.version else "NULL::TEXT"
    query = f"""
        SELECT user_id, domain, rank, item_id, score, title, {list(_STRATEGIES)}[strategy + 1] AS strategy,
               {version} AS model_version
        FROM ranked JOIN users USING (number) JOIN positions USING (domain, position)
             LEFT JOIN catalog USING (domain, item_id)
        ORDER BY number, domain, rank
    """
    write_query(workspace, query, destination)


def batch_ranker(engine: Engine, domain: str, dataset: Dataset, k: int) -> Callable[[int], dict[str, Any]]:
    """A function from a batch's first user to the columns of its rows."""
    numbers = engine.catalog.renumbering(dataset.items)

    def rank(first: int) -> dict[str, Any]:
        users = np.arange(first, min(first + USERS_PER_BATCH, len(dataset.histories)))
        lists = engine.recommend(domain, dataset.histories.of_users(users).renumbered(numbers), Controls(k))
        rows, places = (lists.positions != NOTHING).nonzero()
        return {
            "number": users[rows],
            "rank": places + 1,
            "position": lists.positions[rows, places],
            "score": lists.scores[rows, places],
            "strategy": np.array([_STRATEGIES.index(strategy) for strategy in lists.strategies])[rows],
        }

    return rank
