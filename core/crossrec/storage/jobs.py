"""The queue of training jobs. A worker holds a job by a lease, which it renews while it works."""

import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, Row, cast, exists, func, literal, select, update

from crossrec import clock
from crossrec.errors import ConflictError, NotFoundError
from crossrec.storage.changes import LAST_SEQ
from crossrec.storage.database import is_postgres, upsert
from crossrec.storage.tables import jobs, next_number

MAX_LOST_ATTEMPTS = 3
JobRow = Row[*tuple[Any, ...]]

_CLOCK_SKEW = 60 * clock.SECOND
_UNFINISHED = jobs.c.status.in_(("queued", "running"))


class Lease(NamedTuple):
    """Each attempt has its own number, so a worker that lost its job can no longer write to it."""

    job_id: str
    attempt: int
    scheduled: bool


def enqueue_job(connection: Connection, *, scheduled: bool = False) -> str:
    """Queues a job, or returns the one that is waiting. An admin's request makes a scheduled one their own."""
    new = {"job_id": uuid.uuid4().hex, "status": "queued", "scheduled": scheduled, "progress": 0, "attempts": 0}
    statement = upsert(connection, jobs).values(
        **new, number=next_number(jobs), last_seq=LAST_SEQ, created_at=_now(connection)
    )
    waiting = statement.on_conflict_do_update(
        index_elements=["status"],
        index_where=jobs.c.status == literal("queued", literal_execute=True),
        set_={"scheduled": jobs.c.scheduled & scheduled},
    )
    return str(connection.execute(waiting.returning(jobs.c.job_id)).scalar_one())


def claim_job(connection: Connection, lease_seconds: float) -> Lease | None:
    """Takes the oldest job that waits, was given back or whose worker went silent, unless one is being worked on."""
    now, length = _now(connection), int(lease_seconds * clock.SECOND)
    running = jobs.c.status == "running"
    # A lease that ends far ahead was given under a wrong clock.
    expired = running & ~jobs.c.lease_until.between(now, now + 2 * length + _CLOCK_SKEW)
    connection.execute(update(jobs).where(expired).values(lease_until=None, lost_attempts=jobs.c.lost_attempts + 1))
    error = f"its worker stopped without a word, {MAX_LOST_ATTEMPTS} times; it may have run out of memory"
    hopeless = update(jobs).where(running, jobs.c.lost_attempts >= MAX_LOST_ATTEMPTS)
    connection.execute(hopeless.values(status="failed", error=error, finished_at=now))
    other = jobs.alias()
    busy = exists().where(other.c.status == "running", other.c.lease_until.is_not(None))
    claimable = select(jobs.c.job_id).where(_UNFINISHED, jobs.c.lease_until.is_(None), ~busy)
    oldest = claimable.order_by(jobs.c.number).limit(1).with_for_update(skip_locked=True).scalar_subquery()
    claimed = connection.execute(
        update(jobs)
        .where(jobs.c.job_id == oldest)
        .values(status="running", attempts=jobs.c.attempts + 1, progress=0, last_seq=LAST_SEQ)
        .values(lease_until=now + length)
        .returning(jobs.c.job_id, jobs.c.attempts, jobs.c.scheduled)
    ).first()
    return Lease(*claimed) if claimed else None


def renew_lease(connection: Connection, lease: Lease, seconds: float) -> bool:
    """False once the job has ended, was cancelled or went to another worker."""
    return update_job(connection, lease, lease_until=_now(connection) + int(seconds * clock.SECOND))


def give_back_job(connection: Connection, lease: Lease) -> None:
    """For a worker that is shutting down. Unlike a lost attempt, this does not count against the job."""
    update_job(connection, lease, lease_until=None)


def finish_job(
    connection: Connection, lease: Lease, *, model_version: str | None = None, error: str | None = None
) -> bool:
    outcome: dict[str, Any] = {"status": "failed"} if error else {"status": "succeeded", "progress": 1, "phase": None}
    return update_job(
        connection, lease, **outcome, model_version=model_version, error=error, finished_at=_now(connection)
    )


def update_job(connection: Connection, lease: Lease, **values: Any) -> bool:
    held = update(jobs).where(
        jobs.c.job_id == lease.job_id, jobs.c.attempts == lease.attempt, jobs.c.status == "running"
    )
    return connection.execute(held.values(values)).rowcount == 1


def cancel_job(connection: Connection, job_id: str) -> JobRow:
    unfinished = update(jobs).where(jobs.c.job_id == job_id, _UNFINISHED)
    connection.execute(unfinished.values(status="cancelled", finished_at=_now(connection)))
    job = read_job(connection, job_id)
    if job.status != "cancelled":
        raise ConflictError(f"job {job_id} has already {job.status}")
    return job


def read_job(connection: Connection, job_id: str) -> JobRow:
    job = connection.execute(select(jobs).where(jobs.c.job_id == job_id)).first()
    if job is None:
        raise NotFoundError(f"there is no job {job_id!r}", field="job_id")
    return job


def any_unfinished(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_UNFINISHED))))


def latest_jobs(connection: Connection, limit: int) -> Sequence[JobRow]:
    return connection.execute(select(jobs).order_by(jobs.c.number.desc()).limit(limit)).all()


def count_jobs(connection: Connection) -> dict[str, int]:
    counts = select(jobs.c.status, func.count()).group_by(jobs.c.status)
    return dict(connection.execute(counts).all())


def read_clock(connection: Connection) -> int:
    return connection.execute(select(_now(connection))).scalar_one()


def _now(connection: Connection) -> ColumnElement[int]:
    """Workers on several hosts share the database's clock."""
    if is_postgres(connection):
        return cast(func.extract("epoch", func.statement_timestamp()) * clock.SECOND, BigInteger)
    return literal(clock.now(), BigInteger)
