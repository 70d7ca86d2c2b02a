"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_installation()
    _create_event_log()
    _create_catalog()
    _create_releases()


def _create_installation() -> None:
    installation = op.create_table(
        "installation",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("erasure_key", sa.Text, nullable=False),
        sa.Column("catalog_revision", sa.BigInteger, nullable=False),
        sa.Column("catalog_reset", sa.BigInteger, nullable=False),
        sa.Column("removals", sa.BigInteger, nullable=False),
        sa.Column("releases_held", sa.Boolean, nullable=False),
    )
    counters = {"catalog_revision": 0, "catalog_reset": 0, "removals": 0}
    op.bulk_insert(installation, [{"id": 1, "erasure_key": secrets.token_hex(32), "releases_held": False, **counters}])
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("domain_changes", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "statistics",
        sa.Column("name", Id, primary_key=True),
        sa.Column("fresh_until", sa.BigInteger, nullable=False),
        sa.Column("value", sa.JSON, nullable=False),
    )


def _create_event_log() -> None:
    op.create_table(
        "domains",
        sa.Column("name", Id, primary_key=True),
        sa.Column("rating_low", sa.Double),
        sa.Column("rating_high", sa.Double),
    )
    op.create_table(
        "events",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("received_at", sa.BigInteger, nullable=False),
        sa.Column("occurred_at", sa.BigInteger),
        sa.Column("rating", sa.Double),
        sa.Column("import_id", sa.Integer),
        sa.Column("user_id", Id, nullable=False),
        sa.Column("domain", Id, nullable=False),
        sa.Column("item_id", Id, nullable=False),
        sa.Column("type", Id),
        sa.Column("event_id", Id),
        sqlite_autoincrement=True,
    )
    op.execute(
        "CREATE UNIQUE INDEX events_by_user ON events (user_id, domain, item_id, coalesce(type, ''), "
        "coalesce(rating, -1e9), coalesce(occurred_at, -9000000000000000000), (CASE WHEN event_id IS NULL THEN 0 END))"
    )
    op.execute("CREATE UNIQUE INDEX events_by_id ON events (event_id) WHERE event_id IS NOT NULL")
    op.create_table(
        "aliases",
        sa.Column("guest_id", Id, primary_key=True),
        sa.Column("user_id", Id, nullable=False, index=True),
    )
    op.create_table(
        "erasures",
        sa.Column("digest", Id, primary_key=True),
        sa.Column("erased_at", sa.BigInteger, nullable=False),
    )


def _create_catalog() -> None:
    op.create_table(
        "items",
        sa.Column("domain", Id, primary_key=True),
        sa.Column("item_id", Id, primary_key=True),
        sa.Column("title", sa.Text),
        sa.Column("categories", Id, nullable=False, server_default="[]"),
        sa.Column("available", sa.Boolean, nullable=False, server_default=sa.text("true")),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "replaced_items",
        sa.Column("import_id", sa.Integer, primary_key=True),
        sa.Column("domain", Id, primary_key=True),
        sa.Column("item_id", Id, primary_key=True),
        sa.Column("title", sa.Text),
        sa.Column("categories", Id),
        sa.Column("available", sa.Boolean),
        sa.Column("revision", sa.BigInteger),
        sa.Column("import_revision", sa.BigInteger, nullable=False),
    )


def _create_releases() -> None:
    op.create_table(
        "jobs",
        sa.Column("job_id", Id, primary_key=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("scheduled", sa.Boolean, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("phase", sa.Text),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("lease_until", sa.BigInteger),
        sa.Column("last_seq", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("model_version", Id),
        sa.Column("error", sa.Text),
    )
    op.execute("CREATE UNIQUE INDEX one_queued_job ON jobs (status) WHERE status = 'queued'")
    op.create_table(
        "model_versions",
        sa.Column("version", Id, primary_key=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("snapshot_at", sa.BigInteger, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("report", sa.JSON, nullable=False),
        sa.Column("refusal", sa.Text),
        sa.Column("activation", sa.BigInteger),
    )
