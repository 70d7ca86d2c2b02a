"""Fills an empty database with a generated shop."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from crossrec import clock
from crossrec.schemas import Placement
from crossrec.storage.counting import count_events
from crossrec.storage.database import Database
from crossrec.storage.events import add_events
from crossrec.storage.items import put_items
from crossrec.storage.placements import put_placement
from crossrec.storage.rows import EventRow
from crossrec_app.demo.generator import DOMAINS, TYPES, Shop, generate, with_order_and_trends
from crossrec_app.demo.results import add_generated_results
from crossrec_app.demo.titles import THEME_NAMES, title

BRANDS = ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Rowan")
PLACEMENTS: dict[str, dict[str, Any]] = {
    "home": {"domains": DOMAINS, "k": 12, "max_per": {"domain": 6, "brand": 3}, "attributes": ["price", "brand"]},
    "product-page": {"k": 6, "in_catalog": True, "attributes": ["price"]},
    "cart": {"k": 4, "filter": "price < 15", "attributes": ["price"]},
    "new-season": {
        "domain": "books",
        "boosts": [{"filter": "brand = 'Rowan'", "factor": 3}],
        "pins": [{"item_id": "b7", "position": 1}],
    },
}


def demo_shop() -> Shop:
    return with_order_and_trends(generate(users=1_500, items=400, events=30_000))


def user_id(user: int) -> str:
    return f"user-{user}"


def item_id(domain: str, item: int) -> str:
    return f"{domain[0]}{item}"


def price(item: int) -> float:
    return round(4.99 + item * 37 % 26, 2)


def stock(database: Database, shop: Shop) -> None:
    with database.write() as connection:
        put_items(connection, list(catalog(shop)))
        add_events(connection, list(event_rows(shop)))
        for name, controls in PLACEMENTS.items():
            put_placement(connection, Placement.model_validate({"name": name, "controls": controls}))
        add_generated_results(connection)
    count_events(database)


def catalog(shop: Shop) -> Iterator[dict[str, Any]]:
    for domain in DOMAINS[: shop.domains.max() + 1]:
        for item in range(shop.size):
            theme = shop.theme_of(item)
            described = {"title": title(domain, theme, item), "categories": [THEME_NAMES[theme]]}
            attributes = {"price": price(item), "brand": BRANDS[item % len(BRANDS)]}
            yield {"domain": domain, "item_id": item_id(domain, item), **described, "attributes": attributes}


def event_rows(shop: Shop) -> Iterator[EventRow]:
    now = clock.now()
    columns = (shop.users, shop.domains, shop.items, shop.types, shop.ratings, now - now % clock.SECOND - shop.ages)
    for user, domain, item, kind, rating, time in zip(*(column.tolist() for column in columns), strict=True):
        name = DOMAINS[domain]
        given = rating if rating == rating else None
        row = EventRow(user_id(user), name, item_id(name, item), TYPES[kind], given, time, received_at=now)
        yield (
            row._replace(order_id=f"{user}-{time // clock.SECOND}", quantity=1, price=price(item))
            if row.type == "purchase"
            else row
        )


def books_only_user(shop: Shop) -> str:
    """A customer with a fair number of books and nothing else."""
    books, others = (np.bincount(shop.users, flags) for flags in (shop.domains == 0, shop.domains != 0))
    return user_id(int(np.argmin(np.where(others == 0, abs(books - 12), np.inf))))
