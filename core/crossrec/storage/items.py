"""The catalog: titles, categories, descriptions, attributes and availability."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, bindparam, case, literal, select, true

from crossrec.data.item_features import ItemGroup
from crossrec.data.words import ItemText
from crossrec.errors import UnknownDomainError
from crossrec.storage.attributes import register_types
from crossrec.storage.bulk import among, as_json, in_json, insert_rows
from crossrec.storage.changes import next_catalog_revision
from crossrec.storage.database import Database, Lock, is_postgres, lock, upsert
from crossrec.storage.domains import ensure_domains, read_domains
from crossrec.storage.tables import items, replaced_items
from crossrec.text import fold

FIELDS = ("title", "categories", "available", "description", "attributes")
STORED_FIELDS = (*FIELDS, "folded_title", "deleted")
_PAGE = 100_000
_NO_ATTRIBUTES: dict[str, Any] = {}
_REVIVED = "deleted = false, available = items.available OR items.deleted"


def put_items(connection: Connection, changes: Sequence[Mapping[str, Any]], import_id: int | None = None) -> int:
    """Each change has a domain, an item_id and any of FIELDS; the others keep their value. Counts the items."""
    merged: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for change in changes:
        _merge(merged[change["domain"], change["item_id"]], change)
    lock(connection, Lock.EVENTS, shared=True)
    ensure_domains(connection, {domain for domain, _ in merged})
    revision = next_catalog_revision(connection)
    if import_id is not None:
        _keep_for_undo(connection, merged, import_id, revision)
    written, by_fields = _merge_stored_attributes(connection, merged), defaultdict(list)
    for key, change in merged.items():
        if "categories" in change:
            change["categories"] = as_json(dict.fromkeys(change["categories"] or ()))
        if "title" in change:
            change["folded_title"] = change["title"] and fold(change["title"])
        names = tuple(name for name in STORED_FIELDS if name in change)
        by_fields[names].append((*key, revision, *[change[name] for name in names]))
    for names, rows in by_fields.items():
        updates = ", ".join(f"{name} = excluded.{name}" for name in ("revision", *names))
        updates += ", deleted = false" if "available" in names else f", {_REVIVED}"
        columns = ("domain", "item_id", "revision", *names)
        insert_rows(connection, items, columns, rows, f"(domain, item_id) DO UPDATE SET {updates}")
    if written:
        register_types(connection, written)
    return len(merged)


def delete_item(connection: Connection, domain: str, item_id: str) -> None:
    """Leaves a row that keeps the item out of every list until it is put again. Its events stay."""
    lock(connection, Lock.EVENTS, shared=True)
    if domain not in (known := read_domains(connection)):
        raise UnknownDomainError(domain, known)
    row: dict[str, Any] = dict.fromkeys(STORED_FIELDS) | {"categories": "[]", "available": False, "deleted": True}
    row["revision"] = next_catalog_revision(connection)
    statement = upsert(connection, items).values(domain=domain, item_id=item_id, **row)
    connection.execute(statement.on_conflict_do_update(index_elements=["domain", "item_id"], set_=row))


def _merge(item: dict[str, Any], change: Mapping[str, Any]) -> None:
    """`attributes: null` removes them all, which `clears` remembers."""
    earlier = item.get("attributes") or {}
    item.update(change)
    if "attributes" in change:
        item["clears"] = item.get("clears") or change["attributes"] is None
        item["attributes"] = {} if change["attributes"] is None else earlier | change["attributes"]


def _merge_stored_attributes(
    connection: Connection, merged: Mapping[tuple[str, str], dict[str, Any]]
) -> dict[tuple[str, str], dict[str, Any]]:
    """Gives each change all its item's attributes as JSON, and returns those that the changes set."""
    written = {key: change["attributes"] for key, change in merged.items() if "attributes" in change}
    for domain in {domain for domain, _ in written}:
        ids = [item_id for name, item_id in written if name == domain]
        rows = connection.execute(_DETAILS[is_postgres(connection)], {"domain": domain, "ids": as_json(ids)})
        stored = {item_id: json.loads(attributes) for item_id, _, attributes in rows if attributes}
        for item_id in ids:
            change = merged[domain, item_id]
            whole = ({} if change["clears"] else stored.get(item_id, {})) | change["attributes"]
            kept = {name: value for name, value in whole.items() if value is not None}
            change["attributes"] = to_json(kept).decode() if kept else None
    return written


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
    connection: Connection,
    domain: str,
    after_id: str,
    limit: int,
    *,
    search: str | None = None,
    with_deleted: bool = False,
) -> list[dict[str, Any]]:
    """A page of a domain's items in order of id, or of those that a search finds, the best matches first."""
    of_domain = items.c.domain == domain
    page = select(*items.c["domain", "item_id", *FIELDS]).where(of_domain, true() if with_deleted else ~items.c.deleted)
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
    return [
        {**row, "categories": json.loads(row["categories"]), "attributes": json.loads(row["attributes"] or "{}")}
        for row in rows
    ]


class Details(NamedTuple):
    """What a list shows of an item."""

    title: str | None = None
    attributes: str | None = None  # as JSON

    def chosen(self, names: Sequence[str]) -> dict[str, Any]:
        stored = json.loads(self.attributes) if self.attributes and names else {}
        return {name: stored[name] for name in names if name in stored}


_OF_DOMAIN = select(*items.c["item_id", *Details._fields]).where(items.c.domain == bindparam("domain"))
_DETAILS = {
    postgres: _OF_DOMAIN.where(in_json(postgres, items.c.item_id, bindparam("ids"))) for postgres in (True, False)
}


def read_details(database: Database, domain: str, item_ids: Sequence[str]) -> dict[str, Details]:
    found = database.fetch(_DETAILS[database.is_postgres], domain=domain, ids=as_json(item_ids))
    return dict.fromkeys(item_ids, Details()) | {row[0]: Details(row[1], row[2]) for row in found}


def read_texts(connection: Connection, domain: str, item_ids: Collection[str]) -> dict[str, ItemText]:
    texts = select(*items.c["item_id", *ItemText._fields]).where(items.c.domain == domain)
    rows = connection.execute(texts.where(among(connection, items.c.item_id, item_ids)))
    return {item_id: ItemText(title, json.loads(categories), *rest) for item_id, title, categories, *rest in rows}


class ChangedItems(NamedTuple):
    domain: str
    groups: list[ItemGroup]
    attributes: dict[str, dict[str, Any]]  # of every one of the items, by id


_STATES = select(*items.c["domain", "categories", "available", "deleted", "item_id", "attributes", "revision"])
_AFTER = _STATES.where(items.c.revision > bindparam("revision")).order_by(items.c.revision).limit(_PAGE)


def read_changed_items(connection: Connection, after_revision: int) -> Iterator[ChangedItems]:
    """What has changed since a revision, a part at a time. From 0 on, that is the whole catalog."""
    while rows := list(connection.execute(_AFTER, {"revision": after_revision})):
        after_revision, is_last = rows[-1].revision, len(rows) < _PAGE
        if not is_last:  # the page may end within a revision
            rest = connection.execute(_STATES.where(items.c.revision == after_revision))
            rows = [*(row for row in rows if row[-1] < after_revision), *rest]
        members: dict[str, dict[tuple[str, bool, bool], list[str]]] = defaultdict(lambda: defaultdict(list))
        attributes: dict[str, dict[str, Any]] = defaultdict(dict)
        for domain, categories, available, deleted, item_id, stored, _ in rows:
            members[domain][categories, available, deleted].append(item_id)
            attributes[domain][item_id] = from_json(stored) if stored else _NO_ATTRIBUTES
        for domain, groups in members.items():
            alike = [ItemGroup(tuple(json.loads(key[0])), key[1], ids, not key[2]) for key, ids in groups.items()]
            yield ChangedItems(domain, alike, attributes[domain])
        if is_last:
            return
