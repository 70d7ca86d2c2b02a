"""The catalog: titles, categories, descriptions and availability."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, literal, select

from crossrec.data.item_features import ItemGroup
from crossrec.data.words import ItemText
from crossrec.storage.bulk import among, as_json, as_json_array, in_json, insert_rows
from crossrec.storage.changes import next_catalog_revision
from crossrec.storage.database import Database, Lock, lock, upsert
from crossrec.storage.domains import ensure_domains
from crossrec.storage.tables import items, replaced_items
from crossrec.text import fold

FIELDS = ("title", "categories", "available", "description")
STORED_FIELDS = (*FIELDS, "folded_title")


def put_items(connection: Connection, changes: Sequence[Mapping[str, Any]], import_id: int | None = None) -> int:
    """Each change has a domain, an item_id and any of FIELDS; the others keep their value. Counts the items."""
    merged: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for change in changes:
        merged[change["domain"], change["item_id"]].update(change)
    lock(connection, Lock.EVENTS, shared=True)
    ensure_domains(connection, {domain for domain, _ in merged})
    revision = next_catalog_revision(connection)
    if import_id is not None:
        _keep_for_undo(connection, merged, import_id, revision)
    by_fields = defaultdict(list)
    for key, change in merged.items():
        if "categories" in change:
            change["categories"] = as_json(dict.fromkeys(change["categories"] or ()))
        if "title" in change:
            change["folded_title"] = change["title"] and fold(change["title"])
        names = tuple(name for name in STORED_FIELDS if name in change)
        by_fields[names].append((*key, revision, *[change[name] for name in names]))
    for names, rows in by_fields.items():
        updates = ", ".join(f"{name} = excluded.{name}" for name in ("revision", *names))
        columns = ("domain", "item_id", "revision", *names)
        insert_rows(connection, items, columns, rows, f"(domain, item_id) DO UPDATE SET {updates}")
    return len(merged)


def _keep_for_undo(connection: Connection, keys: Collection[tuple[str, str]], import_id: int, revision: int) -> None:
    for domain in {domain for domain, _ in keys}:
        existing = select(literal(import_id), *items.c, literal(revision)).where(
            items.c.domain == domain, among(connection, items.c.item_id, [i for d, i in keys if d == domain])
        )
        names = ["import_id", *items.c.keys(), "import_revision"]
        connection.execute(upsert(connection, replaced_items).from_select(names, existing).on_conflict_do_nothing())
    again = "(import_id, domain, item_id) DO UPDATE SET import_revision = excluded.import_revision"
    absent = [(import_id, revision, *key) for key in keys]
    insert_rows(connection, replaced_items, ("import_id", "import_revision", "domain", "item_id"), absent, again)


def read_items(
    connection: Connection, domain: str, after_id: str, limit: int, *, search: str | None = None
) -> list[dict[str, Any]]:
    """A page of a domain's items in order of id, or of those that a search finds, the best matches first."""
    of_domain = items.c.domain == domain
    page = select(*items.c["domain", "item_id", *FIELDS]).where(of_domain)
    if search:
        text, title = fold(search), items.c.folded_title
        exact = (title == text) | (items.c.item_id == search)
        match = case((exact, 0), (title.startswith(text, autoescape=True), 1), else_=2)
        last_match = connection.scalar(select(match).where(of_domain, items.c.item_id == after_id)) or 0
        page = page.where(exact | title.contains(text, autoescape=True)).order_by(match)
        page = page.where((match > last_match) | ((match == last_match) & (items.c.item_id > after_id)))
    else:
        page = page.where(items.c.item_id > after_id)
    rows = connection.execute(page.order_by(items.c.item_id).limit(limit)).mappings()
    return [{**row, "categories": json.loads(row["categories"])} for row in rows]


_OF_DOMAIN = select(items.c.item_id, items.c.title).where(items.c.domain == bindparam("domain"))
_TITLES = {
    postgres: _OF_DOMAIN.where(in_json(postgres, items.c.item_id, bindparam("ids"))) for postgres in (True, False)
}


def read_titles(database: Database, domain: str, item_ids: Sequence[str]) -> dict[str, str | None]:
    found = database.fetch(_TITLES[database.is_postgres], domain=domain, ids=as_json(item_ids))
    return dict.fromkeys(item_ids) | dict(found)


def read_texts(connection: Connection, domain: str, item_ids: Collection[str]) -> dict[str, ItemText]:
    texts = select(*items.c["item_id", "title", "categories", "description"]).where(items.c.domain == domain)
    rows = connection.execute(texts.where(among(connection, items.c.item_id, item_ids)))
    return {
        item_id: ItemText(title, json.loads(categories), description)
        for item_id, title, categories, description in rows
    }


def read_item_groups(connection: Connection, domain: str, after_revision: int = 0) -> list[ItemGroup]:
    """A domain's whole catalog, or the part that changed since a revision."""
    alike = (items.c.categories, items.c.available)
    groups = select(*alike, as_json_array(connection, items.c.item_id)).where(items.c.domain == domain).group_by(*alike)
    if after_revision:
        groups = groups.where(items.c.revision > after_revision)
    return [
        ItemGroup(tuple(json.loads(categories)), available, json.loads(item_ids))
        for categories, available, item_ids in connection.execute(groups)
    ]


def count_items(connection: Connection) -> dict[str, int]:
    counts = select(items.c.domain, func.count()).group_by(items.c.domain)
    return dict(connection.execute(counts).all())
