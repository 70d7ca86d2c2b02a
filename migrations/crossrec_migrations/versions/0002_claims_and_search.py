"""Order details, descriptions, attributes, placements, results, counts, claims, thumbs, folded titles, job numbers."""

from collections.abc import Callable

import sqlalchemy as sa
from alembic import context, op

revision = "0002"
down_revision = "0001"

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "claims",
        sa.Column("import_id", sa.Integer),
        sa.Column("first_seq", sa.BigInteger, nullable=False, index=True),
        sa.Column("last_seq", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "pending_checkpoints",
        sa.Column("version", Id, primary_key=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
    )
    op.add_column("domains", sa.Column("scale_inferred", sa.Boolean, nullable=False, server_default=sa.text("false")))
    op.add_column("jobs", sa.Column("lost_attempts", sa.Integer, nullable=False, server_default="0"))
    for table, key in (("jobs", "job_id"), ("model_versions", "version")):
        _number_by_age(table, key)
    for table in ("items", "replaced_items"):
        _fold_titles(table, context.config.attributes["fold"])
        op.add_column(table, sa.Column("description", sa.Text))
        op.add_column(table, sa.Column("attributes", sa.Text))
        op.add_column(table, sa.Column("deleted", sa.Boolean, nullable=False, server_default=sa.text("false")))
    _add_rules()
    _add_order_details()
    _add_results()
    _add_counts()
    _recognize_thumbs()


def _add_counts() -> None:
    op.drop_table("statistics")  # a cache
    op.execute("CREATE INDEX events_by_rating ON events (domain, rating) WHERE rating IS NOT NULL")
    op.add_column("installation", sa.Column("counted_seq", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "tallies",
        sa.Column("domain", Id, primary_key=True),
        sa.Column("name", Id, primary_key=True),
        sa.Column("key", Id, primary_key=True),
        sa.Column("amount", sa.Double, nullable=False),
    )
    op.create_table(
        "user_counts",
        sa.Column("user_id", Id, primary_key=True),
        sa.Column("events", sa.Text, nullable=False),
        sa.Column("unpaid", sa.BigInteger, nullable=False),
    )
    op.execute("CREATE INDEX heavy_users ON user_counts (unpaid) WHERE unpaid >= 500")
    op.create_table(
        "item_counts",
        sa.Column("domain", Id, primary_key=True),
        sa.Column("item_id", Id, primary_key=True),
        sa.Column("events", sa.BigInteger, nullable=False),
    )


def _add_rules() -> None:
    op.add_column("installation", sa.Column("rules_revision", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "attribute_types",
        sa.Column("domain", Id, primary_key=True),
        sa.Column("name", Id, primary_key=True),
        sa.Column("type", sa.Text, nullable=False),
    )
    op.create_table(
        "placements", sa.Column("name", Id, primary_key=True), sa.Column("controls", sa.Text, nullable=False)
    )


def _add_results() -> None:
    op.add_column("events", sa.Column("recommendation_id", Id))
    op.execute("CREATE INDEX events_from_lists ON events (user_id) WHERE recommendation_id IS NOT NULL")
    op.create_table(
        "lists",
        sa.Column("id", Id, primary_key=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("placement", Id, nullable=False),
        sa.Column("model_version", Id, nullable=False),
        sa.Column("strategy", Id, nullable=False),
        sa.Column("user_id", Id, index=True),
        sa.Column("items", sa.Text, nullable=False),
        sa.Column("experiment", Id),
        sa.Column("arm", sa.Integer),
        sa.Column("teams", sa.Text),
    )
    op.create_table(
        "credits",
        sa.Column("key", Id, primary_key=True),
        sa.Column("user_id", Id, nullable=False, index=True),
        sa.Column("list_id", Id, nullable=False, index=True),
        sa.Column("revenue", sa.Double),
    )
    op.create_table(
        "daily_results",
        sa.Column("day", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("placement", Id, primary_key=True),
        sa.Column("model_version", Id, primary_key=True),
        sa.Column("strategy", Id, primary_key=True),
        sa.Column("lists", sa.BigInteger, nullable=False),
        sa.Column("clicks", sa.BigInteger, nullable=False),
        sa.Column("purchases", sa.BigInteger, nullable=False),
        sa.Column("revenue", sa.Double, nullable=False),
    )
    op.create_table(
        "pending_users",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("user_id", Id, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "experiments",
        sa.Column("name", Id, primary_key=True),
        sa.Column("placement", Id, nullable=False),
        sa.Column("plan", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("stopped_at", sa.BigInteger),
        sa.Column("generated", sa.Boolean, nullable=False, server_default=sa.text("false")),
        sa.Column("result", sa.Text),
    )
    op.create_table(
        "assignments",
        sa.Column("user_id", Id, primary_key=True),
        sa.Column("experiment", Id, primary_key=True, index=True),
        sa.Column("arm", sa.Integer, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("left_out", sa.Boolean, nullable=False, server_default=sa.text("false")),
        sa.Column("purchases", sa.Integer, nullable=False, server_default="0"),
        sa.Column("revenue", sa.Double, nullable=False, server_default="0"),
        sa.Column("first_clicks", sa.Integer, nullable=False, server_default="0"),
        sa.Column("second_clicks", sa.Integer, nullable=False, server_default="0"),
    )


def _add_order_details() -> None:
    for name, kind in (("order_id", Id), ("quantity", sa.Double()), ("price", sa.Double())):
        op.add_column("events", sa.Column(name, kind))
    op.execute("DROP INDEX events_by_user")
    op.execute(
        "CREATE UNIQUE INDEX events_by_user ON events (user_id, domain, item_id, coalesce(type, ''), "
        "coalesce(rating, -1e9), coalesce(occurred_at, -9000000000000000000), coalesce(order_id, ''), "
        "coalesce(quantity, -9e15), coalesce(price, -9e15), (CASE WHEN event_id IS NULL THEN 0 END))"
    )


def _recognize_thumbs() -> None:
    """Schema 0001 gave ratings of 0 and 1 a scale of stars, on which all of them are rejections."""
    op.execute(
        "UPDATE domains SET rating_low = 0, rating_high = 1, scale_inferred = true "
        "WHERE rating_low IN (0, 1) AND rating_high = 5 "
        "AND name IN (SELECT domain FROM events WHERE rating IS NOT NULL GROUP BY domain HAVING max(rating) <= 1)"
    )


def _number_by_age(table: str, key: str) -> None:
    op.add_column(table, sa.Column("number", sa.BigInteger, nullable=False, server_default="0"))
    op.execute(
        f"UPDATE {table} SET number = ranked.number "
        f"FROM (SELECT {key}, row_number() OVER (ORDER BY created_at, {key}) AS number FROM {table}) AS ranked "
        f"WHERE ranked.{key} = {table}.{key}"
    )


def _fold_titles(name: str, fold: Callable[[str], str]) -> None:
    op.add_column(name, sa.Column("folded_title", sa.Text))
    connection = op.get_bind()
    table = sa.Table(name, sa.MetaData(), autoload_with=connection)
    key = list(table.primary_key)
    change = table.update().where(*(column == sa.bindparam(f"key_{column.name}") for column in key))
    titled = connection.execute(sa.select(table.c.title, *key).where(table.c.title.is_not(None)))
    for rows in titled.partitions(10_000):
        folded = [
            {
                "folded_title": fold(title),
                **{f"key_{column.name}": value for column, value in zip(key, rest, strict=True)},
            }
            for title, *rest in rows
        ]
        connection.execute(change, folded)
