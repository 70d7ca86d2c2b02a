"""Fills an empty database with a generated shop."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from crossrec import clock
from crossrec.storage.database import Database
from crossrec.storage.events import add_events
from crossrec.storage.items import put_items
from crossrec.storage.rows import EventRow
from crossrec_app.demo.generator import DOMAINS, TYPES, Shop, generate
from crossrec_app.demo.titles import THEME_NAMES, title


def demo_shop() -> Shop:
    return generate(users=1_500, items=400, events=30_000)


def user_id(user: int) -> str:
    return f"user-{user}"


def item_id(domain: str, item: int) -> str:
    return f"{domain[0]}{item}"


def stock(database: Database, shop: Shop) -> None:
    with database.write() as connection:
        put_items(connection, list(catalog(shop)))
        add_events(connection, list(event_rows(shop)))


def catalog(shop: Shop) -> Iterator[dict[str, Any]]:
    for domain in DOMAINS[: shop.domains.max() + 1]:
        for item in range(shop.size):
            theme = shop.theme_of(item)
            described = {"title": title(domain, theme, item), "categories": [THEME_NAMES[theme]]}
            yield {"domain": domain, "item_id": item_id(domain, item), **described}


def event_rows(shop: Shop) -> Iterator[EventRow]:
    now = clock.now()
    columns = (shop.users, shop.domains, shop.items, shop.types, shop.ratings, now - now % clock.SECOND - shop.ages)
    for user, domain, item, kind, rating, time in zip(*(column.tolist() for column in columns), strict=True):
        name = DOMAINS[domain]
        given = rating if rating == rating else None
        yield EventRow(user_id(user), name, item_id(name, item), TYPES[kind], given, time, received_at=now)


def books_only_user(shop: Shop) -> str:
    """A customer with a fair number of books and nothing else."""
    books, others = (np.bincount(shop.users, flags) for flags in (shop.domains == 0, shop.domains != 0))
    return user_id(int(np.argmin(np.where(others == 0, abs(books - 12), np.inf))))
