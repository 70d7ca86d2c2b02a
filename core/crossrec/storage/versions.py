"""The register of model versions, and which of them is live."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, case, delete, func, select, update

from crossrec import clock
from crossrec.errors import ConflictError, NotFoundError
from crossrec.storage.database import Lock, lock, upsert
from crossrec.storage.tables import experiments, installation, model_versions, next_number, pending_checkpoints

VersionRow = Row[*tuple[Any, ...]]

_LONGEST_UPLOAD = clock.DAY
_version, _activation = model_versions.c.version, model_versions.c.activation
_STACK = select(_version).where(_activation.is_not(None)).order_by(_activation.desc()).limit(2)
_LIVE = _STACK.limit(1).correlate(None).scalar_subquery()
_STATUS = case((_version == _LIVE, "live"), (model_versions.c.refusal.is_not(None), "refused"), else_="inactive")
_NEWEST_FIRST = select(model_versions, _STATUS.label("status")).order_by(model_versions.c.number.desc())


def announce_checkpoint(connection: Connection, version: str) -> None:
    """Comes before a checkpoint is written, so that it is cleared away if it is never registered."""
    pending = upsert(connection, pending_checkpoints).values(version=version, created_at=clock.now())
    connection.execute(pending.on_conflict_do_nothing())


def register_version(connection: Connection, provenance: Mapping[str, Any], refusal: str | None = None) -> None:
    lock(connection, Lock.RELEASES)
    row = {**provenance, "refusal": refusal, "number": next_number(model_versions)}
    connection.execute(upsert(connection, model_versions).values(row).on_conflict_do_nothing())
    connection.execute(delete(pending_checkpoints).where(pending_checkpoints.c.version == provenance["version"]))


def is_registered(connection: Connection, version: str) -> bool:
    return connection.scalar(select(_version).where(_version == version)) is not None


def read_versions(connection: Connection) -> Sequence[VersionRow]:
    return connection.execute(_NEWEST_FIRST).all()


def read_version(connection: Connection, version: str) -> VersionRow:
    found = connection.execute(_NEWEST_FIRST.where(_version == version)).first()
    if found is None:
        raise NotFoundError(f"there is no model version {version!r}", field="version")
    return found


def live_and_previous(connection: Connection) -> list[str]:
    """The live version and the one before it, as far as there are any."""
    return list(connection.scalars(_STACK))


def releases_held(connection: Connection) -> bool:
    lock(connection, Lock.RELEASES)
    return bool(connection.scalar(select(installation.c.releases_held)))


def activate_version(connection: Connection, version: str) -> None:
    lock(connection, Lock.RELEASES)
    read_version(connection, version)
    top = connection.execute(select(func.coalesce(func.max(_activation), 0))).scalar_one()
    connection.execute(update(model_versions).where(_version == version).values(activation=top + 1))
    connection.execute(update(installation).values(releases_held=False))


def roll_back_to(connection: Connection, previous: str) -> None:
    """Drops the live version from the stack, and keeps scheduled retrains from going live."""
    lock(connection, Lock.RELEASES)
    stack = live_and_previous(connection)
    if stack[1:] != [previous]:
        raise ConflictError("the live version changed meanwhile; try again")
    connection.execute(update(model_versions).where(_version == stack[0]).values(activation=None))
    connection.execute(update(installation).values(releases_held=True))


def prune_versions(connection: Connection, keep: int) -> list[str]:
    """Forgets all but the newest `keep` versions, the live one, the one before it, and those of running experiments.

    Returns those it forgot.
    """
    lock(connection, Lock.RELEASES)
    newest = connection.scalars(select(_version).order_by(model_versions.c.number.desc()).limit(keep))
    plans = connection.scalars(select(experiments.c.plan).where(experiments.c.stopped_at.is_(None)))
    in_arms = {arm["model_version"] for plan in plans for arm in json.loads(plan)["arms"]} - {None}
    old = delete(model_versions).where(_version.not_in([*newest, *live_and_previous(connection), *in_arms]))
    return list(connection.scalars(old.returning(_version)))


def forget_abandoned_checkpoints(connection: Connection) -> list[str]:
    """Returns the versions that were announced long ago and never registered."""
    old = delete(pending_checkpoints).where(pending_checkpoints.c.created_at < clock.now() - _LONGEST_UPLOAD)
    abandoned = connection.scalars(old.returning(pending_checkpoints.c.version)).all()
    return [version for version in abandoned if not is_registered(connection, version)]
