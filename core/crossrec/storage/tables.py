"""The schema. Times are microseconds since 1970 (see `crossrec.clock`)."""

import operator
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    func,
    literal_column,
    select,
    text,
)

metadata = MetaData()

# Ids compare byte by byte, whatever the locale of the Postgres cluster: it is faster, and the same on both databases.
Id = Text().with_variant(Text(collation="C"), "postgresql")
Serial = BigInteger().with_variant(Integer(), "sqlite")

installation = Table(
    "installation",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # there is one row
    Column("erasure_key", Text, nullable=False),
    Column("catalog_revision", BigInteger, nullable=False),
    Column("catalog_reset", BigInteger, nullable=False),  # the last revision that removed items
    Column("removals", BigInteger, nullable=False),  # how often events were removed, moved or given a new scale
    Column("releases_held", Boolean, nullable=False),  # after a rollback
    Column("rules_revision", BigInteger, nullable=False, server_default="0"),  # of placements and attribute types
    Column("counted_seq", BigInteger, nullable=False, server_default="0"),  # the last event that the stats count
)

domains = Table(
    "domains",
    metadata,
    Column("name", Id, primary_key=True),
    Column("rating_low", Double),
    Column("rating_high", Double),
    Column("scale_inferred", Boolean, nullable=False, server_default=text("false")),  # from ratings, and not declared
)

events = Table(
    "events",
    metadata,
    Column("seq", Serial, primary_key=True),  # the order of arrival
    Column("received_at", BigInteger, nullable=False),
    Column("occurred_at", BigInteger),
    Column("rating", Double),
    Column("import_id", Integer),
    Column("user_id", Id, nullable=False),
    Column("domain", Id, nullable=False),
    Column("item_id", Id, nullable=False),
    Column("type", Id),
    Column("event_id", Id),
    Column("order_id", Id),
    Column("quantity", Double),
    Column("price", Double),
    Column("recommendation_id", Id),
    Index(
        "events_from_lists",
        "user_id",
        postgresql_where=text("recommendation_id IS NOT NULL"),
        sqlite_where=text("recommendation_id IS NOT NULL"),
    ),
    Index(
        "events_by_rating",
        "domain",
        "rating",
        postgresql_where=text("rating IS NOT NULL"),
        sqlite_where=text("rating IS NOT NULL"),
    ),
    Index(
        "events_by_id",
        "event_id",
        unique=True,
        postgresql_where=text("event_id IS NOT NULL"),
        sqlite_where=text("event_id IS NOT NULL"),
    ),
    sqlite_autoincrement=True,
)


# An event whose time is unknown takes its place in a history by its arrival.
EVENT_TIME = func.coalesce(events.c.occurred_at, events.c.received_at)
# Its own time, or else a request's arrival, or else `crossrec.data.events.PLACEHOLDER_TIME`.
STATED_TIME = literal_column(
    "coalesce(occurred_at, CASE WHEN import_id IS NULL THEN received_at ELSE 0 END)", BigInteger
)


def content_key(columns: Any) -> list[ColumnElement[Any]]:
    """What tells apart one user's events that have no id. An index finds them only by these very expressions."""
    absent = {"type": "''", "rating": "-1e9", "occurred_at": "-9000000000000000000"}
    absent |= {"order_id": "''", "quantity": "-9e15", "price": "-9e15"}
    optional = (func.coalesce(columns[name], literal_column(value)) for name, value in absent.items())
    return [columns["domain"], columns["item_id"], *optional]


def same_content(one: Any, other: Any) -> list[ColumnElement[bool]]:
    """The conditions under which two sets of columns hold the same event of the same user, but for its id."""
    return [one["user_id"] == other["user_id"], *map(operator.eq, content_key(one), content_key(other))]


# Finds a user's history, and makes an event with no id unique by its content and time. The last part is NULL for an
# event with an id, and NULLs never collide.
Index(
    "events_by_user",
    events.c.user_id,
    *content_key(events.c),
    text("(CASE WHEN event_id IS NULL THEN 0 END)"),
    unique=True,
)

# Runs of imported events that were brought again. See `storage.claims`.
claims = Table(
    "claims",
    metadata,
    Column("import_id", Integer),  # NULL for a request
    Column("first_seq", BigInteger, nullable=False, index=True),
    Column("last_seq", BigInteger, nullable=False),
)

items = Table(
    "items",
    metadata,
    Column("domain", Id, primary_key=True),
    Column("item_id", Id, primary_key=True),
    Column("title", Text),
    Column("categories", Id, nullable=False, server_default="[]"),  # a JSON array, as text so that it can be grouped
    Column("available", Boolean, nullable=False, server_default=text("true")),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("folded_title", Text),  # for searches
    Column("description", Text),
    Column("attributes", Text),  # a JSON object
    Column("deleted", Boolean, nullable=False, server_default=text("false")),  # the row stays, to keep it out of lists
)

attribute_types = Table(
    "attribute_types",
    metadata,
    Column("domain", Id, primary_key=True),
    Column("name", Id, primary_key=True),
    Column("type", Text, nullable=False),
)

placements = Table(
    "placements",
    metadata,
    Column("name", Id, primary_key=True),
    Column("controls", Text, nullable=False),  # a JSON object
)

# Each list that was served for a placement. See `storage.results.lists.ListRecord`.
lists = Table(
    "lists",
    metadata,
    Column("id", Id, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
    Column("placement", Id, nullable=False),
    Column("model_version", Id, nullable=False),
    Column("strategy", Id, nullable=False),
    Column("user_id", Id, index=True),
    Column("items", Text, nullable=False),
    Column("experiment", Id),
    Column("arm", Integer),
    Column("teams", Text),
)

# The clicks and purchases that lists have earned. They follow from the events and the lists.
credits = Table(
    "credits",
    metadata,
    Column("key", Id, primary_key=True),
    Column("user_id", Id, nullable=False, index=True),
    Column("list_id", Id, nullable=False, index=True),
    Column("revenue", Double),  # NULL for a click
)

daily_results = Table(
    "daily_results",
    metadata,
    Column("day", BigInteger, primary_key=True, autoincrement=False),  # since 1970
    Column("placement", Id, primary_key=True),
    Column("model_version", Id, primary_key=True),
    Column("strategy", Id, primary_key=True),
    Column("lists", BigInteger, nullable=False),
    Column("clicks", BigInteger, nullable=False),
    Column("purchases", BigInteger, nullable=False),
    Column("revenue", Double, nullable=False),
)

pending_users = Table(
    "pending_users",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("user_id", Id, nullable=False),
    Column("due_at", BigInteger, nullable=False),
)

experiments = Table(
    "experiments",
    metadata,
    Column("name", Id, primary_key=True),
    Column("placement", Id, nullable=False),
    Column("plan", Text, nullable=False),  # a JSON object
    Column("started_at", BigInteger, nullable=False),
    Column("stopped_at", BigInteger),
    Column("generated", Boolean, nullable=False, server_default=text("false")),
    Column("result", Text),  # a JSON object, once its users are forgotten
)

assignments = Table(
    "assignments",
    metadata,
    Column("user_id", Id, primary_key=True),
    Column("experiment", Id, primary_key=True, index=True),
    Column("arm", Integer, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("left_out", Boolean, nullable=False, server_default=text("false")),
    Column("purchases", Integer, nullable=False, server_default="0"),
    Column("revenue", Double, nullable=False, server_default="0"),
    Column("first_clicks", Integer, nullable=False, server_default="0"),  # on each arm's items, with interleaving
    Column("second_clicks", Integer, nullable=False, server_default="0"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("guest_id", Id, primary_key=True),
    Column("user_id", Id, nullable=False, index=True),
)

erasures = Table(
    "erasures",
    metadata,
    Column("digest", Id, primary_key=True),
    Column("erased_at", BigInteger, nullable=False),
)

imports = Table(
    "imports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("domain_changes", JSON, nullable=False),  # the domains that it created or gave a scale
    sqlite_autoincrement=True,
)

# What an import of items overwrote, for undo. `available` is NULL for an item that did not exist.
replaced_items = Table(
    "replaced_items",
    metadata,
    Column("import_id", Integer, primary_key=True),
    Column("domain", Id, primary_key=True),
    Column("item_id", Id, primary_key=True),
    Column("title", Text),
    Column("categories", Id),
    Column("available", Boolean),
    Column("revision", BigInteger),
    Column("import_revision", BigInteger, nullable=False),
    Column("folded_title", Text),
    Column("description", Text),
    Column("attributes", Text),
    Column("deleted", Boolean, nullable=False, server_default=text("false")),
)

jobs = Table(
    "jobs",
    metadata,
    Column("job_id", Id, primary_key=True),
    Column("status", Text, nullable=False),
    Column("scheduled", Boolean, nullable=False),
    Column("progress", Double, nullable=False),
    Column("phase", Text),
    Column("attempts", Integer, nullable=False),
    Column("lease_until", BigInteger),
    Column("last_seq", BigInteger, nullable=False),  # the newest event when it was queued or claimed
    Column("created_at", BigInteger, nullable=False),
    Column("finished_at", BigInteger),
    Column("model_version", Id),
    Column("error", Text),
    Column("lost_attempts", Integer, nullable=False, server_default="0"),  # those whose worker went silent
    Column("number", BigInteger, nullable=False, server_default="0"),  # their order, whatever the clocks said
    Index(
        "one_queued_job",
        "status",
        unique=True,
        postgresql_where=text("status = 'queued'"),
        sqlite_where=text("status = 'queued'"),
    ),
)

model_versions = Table(
    "model_versions",
    metadata,
    Column("version", Id, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
    Column("snapshot_at", BigInteger, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("report", JSON, nullable=False),
    Column("refusal", Text),
    Column("activation", BigInteger),  # a stack: the highest is live, and a rollback pops it
    Column("number", BigInteger, nullable=False, server_default="0"),  # the order of their registration
)

# Checkpoints that are being written to the store, so that one whose writer was killed can be cleared away.
pending_checkpoints = Table(
    "pending_checkpoints",
    metadata,
    Column("version", Id, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
)

# The next three tables count the events up to `installation.counted_seq`. See `storage.counting`.
tallies = Table(
    "tallies",
    metadata,
    Column("domain", Id, primary_key=True),
    Column("name", Id, primary_key=True),
    Column("key", Id, primary_key=True),
    Column("amount", Double, nullable=False),
)

HEAVY_USER = 500  # unpaid events, from which on an index finds a user
user_counts = Table(
    "user_counts",
    metadata,
    Column("user_id", Id, primary_key=True),
    Column("events", Text, nullable=False),  # a JSON object, by domain
    Column("unpaid", BigInteger, nullable=False),  # those that are no purchase
    Index(
        "heavy_users",
        "unpaid",
        postgresql_where=text(f"unpaid >= {HEAVY_USER}"),
        sqlite_where=text(f"unpaid >= {HEAVY_USER}"),
    ),
)

item_counts = Table(
    "item_counts",
    metadata,
    Column("domain", Id, primary_key=True),
    Column("item_id", Id, primary_key=True),
    Column("events", BigInteger, nullable=False),
)


def next_number(table: Table) -> ColumnElement[int]:
    return select(func.coalesce(func.max(table.c.number), 0) + 1).correlate(None).scalar_subquery()
