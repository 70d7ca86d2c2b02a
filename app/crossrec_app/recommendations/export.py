"""Recommendations for every user, a batch of users at a time, through the same code as a request."""

import json
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from crossrec.arrays import Ints
from crossrec.dataset import Dataset, Share
from crossrec.files.exporting import chosen_domains, load_catalog
from crossrec.files.snapshot import build_dataset, take_snapshot
from crossrec.files.workspace import Workspace, text
from crossrec.files.writing import Destination, write_query
from crossrec.schemas import Strategy
from crossrec.scoring.ranker import hidden_positions
from crossrec.scoring.scan import Filter
from crossrec.threads import in_parallel
from crossrec_app.catalog.shelf import Shelf
from crossrec_app.recommendations import lists
from crossrec_app.service import Service

USERS_PER_BATCH = 512
_ROWS_PER_INSERT = 500_000
_STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


def export_recommendations(
    workspace: Workspace,
    service: Service,
    domain: str | None,
    share: Share,
    k: int,
    destination: Destination,
    report: Callable[[float], None],
) -> None:
    scales = take_snapshot(workspace, service.database)
    domains = chosen_domains(scales, domain)
    dataset = build_dataset(workspace, scales, service.settings.event_types, share)
    load_catalog(workspace, service.database, domain)
    workspace.duck.execute("""
        CREATE TABLE ranked (domain TEXT, number INT, rank INT, position INT, score FLOAT, strategy INT);
        CREATE TABLE shelved (domain TEXT, position INTEGER, item_id TEXT)
    """)
    for done, name in enumerate(domains):
        shelf = service.counted_shelf(service.live, name)
        ids = json.dumps(shelf.ids(np.arange(len(shelf))))
        workspace.rows(
            "INSERT INTO shelved SELECT ?, generate_subscripts(ids, 1) - 1, unnest(ids) "
            "FROM (SELECT ?::JSON::TEXT[] AS ids)",
            name,
            ids,
        )
        waiting: list[dict[str, Any]] = []
        firsts = range(0, len(dataset.histories), USERS_PER_BATCH)
        for first, batch in zip(firsts, in_parallel(batch_ranker(shelf, dataset, k), firsts), strict=True):
            waiting.append(batch)
            if len(waiting) * USERS_PER_BATCH * k >= _ROWS_PER_INSERT or first == firsts[-1]:
                workspace.duck.register(
                    "batch", {key: np.concatenate([each[key] for each in waiting]) for key in batch}
                )
                workspace.rows("INSERT INTO ranked SELECT ?, * FROM batch", name)
                waiting.clear()
            report((done + first / len(dataset.histories)) / len(domains))
    version = text(service.live.version) if service.live.version else "NULL::TEXT"
    query = f"""
        SELECT user_id, domain, rank, item_id, score, title, {list(_STRATEGIES)}[strategy + 1] AS strategy,
               {version} AS model_version
        FROM ranked JOIN users USING (number) JOIN shelved USING (domain, position)
             LEFT JOIN catalog USING (domain, item_id)
        ORDER BY number, domain, rank
    """
    write_query(workspace, query, destination)


def batch_ranker(shelf: Shelf, dataset: Dataset, k: int) -> Callable[[int], dict[str, Any]]:
    """A function from a batch's first user to the columns of its rows."""
    numbers = dataset.items.numbers_in(shelf.index)
    domain = dataset.items.domain_numbers.get(shelf.domain)
    span = slice(0, 0) if domain is None else dataset.items.span(domain)
    position_of: Ints = shelf.positions(dataset.items.ids(np.arange(span.start, span.stop)))

    def rank(first: int) -> dict[str, Any]:
        users = np.arange(first, min(first + USERS_PER_BATCH, len(dataset.histories)))
        histories = dataset.histories.of_users(users)
        starts, hidden = hidden_positions(histories, span)
        audience = lists.audience_for(shelf, histories.renumbered(numbers))
        listings = lists.top(
            shelf, audience, Filter(shelf.kind_at, shelf.kinds.available, starts, position_of[hidden]), k
        )
        lengths = np.array([len(listing.positions) for listing in listings])
        positions, scores = (np.concatenate(column) for column in zip(*listings, strict=True))
        return {
            "number": users.repeat(lengths),
            "rank": np.arange(1, len(positions) + 1) - (lengths.cumsum() - lengths).repeat(lengths),
            "position": positions,
            "score": scores,
            "strategy": np.repeat([_STRATEGIES.index(strategy) for strategy in audience.strategies], lengths),
        }

    return rank
