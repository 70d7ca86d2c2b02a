"""Exports tables. An import reads those of the events and the catalog back as the same data."""

import json
from collections.abc import Iterable

from sqlalchemy import Connection

from crossrec.arrays import Floats, Ints
from crossrec.errors import UnknownDomainError
from crossrec.files.snapshot import load_catalog, take_snapshot
from crossrec.files.workspace import Workspace, text
from crossrec.files.writing import Destination, write_query
from crossrec.results.schemas import PerformanceQuery
from crossrec.storage.database import Database
from crossrec.storage.domains import Scales, read_domains
from crossrec.storage.results.totals import AMOUNTS, KEY, day_name, read_totals


def export_events(workspace: Workspace, database: Database, domain: str | None, destination: Destination) -> None:
    scales = take_snapshot(workspace, database)
    chosen = ", ".join(["NULL", *map(text, chosen_domains(scales, domain))])
    known = "".join(f"WHEN {text(name)} THEN {text(scale)} " for name, scale in scales.items() if scale)
    scale = f"CASE domain {known} END" if known else "NULL::VARCHAR"
    query = f"""
        SELECT user_id, domain, item_id, type, rating, make_timestamptz(occurred_at) AS "timestamp", event_id,
               make_timestamptz(received_at) AS received_at, {scale} AS rating_scale, order_id, quantity, price,
               recommendation_id
        FROM events WHERE domain IN ({chosen}) ORDER BY user_id, seq
    """
    write_query(workspace, query, destination)


def export_items(workspace: Workspace, database: Database, domain: str | None, destination: Destination) -> None:
    with database.read() as connection:
        domains = chosen_domains(read_domains(connection), domain)
    load_catalog(workspace, database, domains, with_deleted=False)
    write_query(workspace, "FROM catalog", destination)


def export_performance(
    workspace: Workspace, connection: Connection, query: PerformanceQuery, destination: Destination
) -> None:
    """A row for each day, placement, version and strategy."""
    path, names = workspace.folder / "totals.jsonl", KEY + AMOUNTS
    rows = (dict(zip(names, (day_name(day), *rest), strict=True)) for day, *rest in read_totals(connection, query))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    types = dict(zip(names, ("DATE", *["VARCHAR"] * 3, *["BIGINT"] * 3, "DOUBLE"), strict=True))
    totals = f"""
        SELECT * REPLACE (nullif(model_version, '') AS model_version), clicks / lists AS click_rate
        FROM read_ndjson({text(path)}, columns = {types})
    """
    write_query(workspace, totals, destination)


def export_neighbors(
    workspace: Workspace, of: str, parts: Iterable[tuple[Ints, Ints, Floats]], destination: Destination
) -> None:
    """`parts` has numbers from the workspace's table `users` or `items`, their neighbours' and the similarities."""
    workspace.duck.execute("CREATE TABLE pairs (number INTEGER, neighbor INTEGER, rank INTEGER, similarity FLOAT)")
    for numbers, neighbors, similarities in parts:
        workspace.duck.register("part", {"number": numbers, "neighbor": neighbors, "similarity": similarities})
        workspace.duck.execute("""
            INSERT INTO pairs
            SELECT number, neighbor, row_number() OVER (PARTITION BY number ORDER BY similarity DESC, neighbor),
                   similarity
            FROM part
        """)
    names = ("user_id",) if of == "users" else ("domain", "item_id")
    query = f"""
        SELECT {", ".join(f"one.{name}" for name in names)}, rank,
               {", ".join(f"other.{name} AS neighbor_{name}" for name in names)}, similarity
        FROM pairs JOIN {of} AS one USING (number) JOIN {of} AS other ON other.number = neighbor
        ORDER BY pairs.number, rank
    """
    write_query(workspace, query, destination)


def chosen_domains(scales: Scales, domain: str | None) -> list[str]:
    if domain is None:
        return list(scales)
    if domain.strip().lower() not in scales:
        raise UnknownDomainError(domain, scales, field="--domain")
    return [domain.strip().lower()]
