"""Alembic migrations. Revisions are numbered in order, and `crossrec migrate` runs them."""

HEAD = "0002"
