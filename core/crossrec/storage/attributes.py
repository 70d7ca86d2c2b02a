"""The types of a domain's attributes. Each has that of its first value, for as long as some item has such a value."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from crossrec import limits
from crossrec.data.attributes import AttributeType, add_types, type_of
from crossrec.storage.changes import count_rule_change
from crossrec.storage.domains import read_domains
from crossrec.storage.tables import attribute_types, items

Types = dict[str, AttributeType]
_PAGE = 5_000
_ALL = select(attribute_types).order_by(*attribute_types.primary_key)


def read_attribute_types(connection: Connection) -> dict[str, Types]:
    """By domain and name."""
    found: dict[str, Types] = {}
    for domain, name, kind in connection.execute(_ALL):
        found.setdefault(domain, {})[name] = kind
    return found


def read_types_of_all_domains(connection: Connection) -> dict[str, Types]:
    """The same, with an entry for each domain that has no attribute too."""
    return {name: {} for name in read_domains(connection)} | read_attribute_types(connection)


def register_types(connection: Connection, written: Mapping[tuple[str, str], Mapping[str, Any]]) -> None:
    """Takes the attributes that were just written, by domain and id. Raises if the transaction must be undone."""
    given: dict[str, Types] = {}
    for (domain, _), attributes in written.items():
        add_types(given.setdefault(domain, {}), attributes)
    stored = read_attribute_types(connection)
    for domain, types in given.items():
        old = stored.get(domain, {})
        if any(old.get(name, kind) != kind for name, kind in types.items()) or len(old | types) > limits.ATTRIBUTES:
            # The old type, or some names, may be out of use. If not, the first few items usually show it.
            for attributes in _stored_attributes(connection, domain):
                add_types(types, attributes)
            _write_types(connection, domain, types)
        elif types.keys() - old.keys():
            _write_types(connection, domain, old | types)


def derive_types_again(connection: Connection, domain: str) -> None:
    """After items were removed or restored."""
    types: Types = {}
    for attributes in _stored_attributes(connection, domain):
        types |= {name: type_of(value) or "text" for name, value in attributes.items() if name not in types}
    _write_types(connection, domain, types)


def _stored_attributes(connection: Connection, domain: str) -> Iterator[dict[str, Any]]:
    having = select(items.c.item_id, items.c.attributes).where(
        items.c.domain == domain, items.c.attributes.is_not(None)
    )
    after = ""
    while page := connection.execute(
        having.where(items.c.item_id > after).order_by(items.c.item_id).limit(_PAGE)
    ).all():
        yield from (json.loads(attributes) for _, attributes in page)
        after = page[-1].item_id


def _write_types(connection: Connection, domain: str, types: Types) -> None:
    connection.execute(delete(attribute_types).where(attribute_types.c.domain == domain))
    if types:
        rows = [{"domain": domain, "name": name, "type": kind} for name, kind in types.items()]
        connection.execute(insert(attribute_types), rows)
    count_rule_change(connection)
