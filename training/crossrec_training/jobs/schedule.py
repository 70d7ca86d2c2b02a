"""Queues a retrain when enough time has passed or enough events have arrived."""

from sqlalchemy import Connection

from crossrec import clock
from crossrec.settings import Settings
from crossrec.storage import events, jobs


def is_due(connection: Connection, settings: Settings) -> bool:
    """Both are counted from the last job, whatever came of it, so a failing job is not repeated at once."""
    hours, count = settings.retrain_every_hours, settings.retrain_after_events
    if not hours and not count:
        return False
    last = next(iter(jobs.latest_jobs(connection, 1)), None)
    if last and last.status in ("queued", "running"):
        return False
    arrived = events.count_events_after(connection, last.last_seq if last else 0, count or 1)
    if count and arrived >= count:
        return True
    if not hours or not last:
        return bool(hours and arrived)
    # A job that seems to lie ahead was queued under a wrong clock, and may be of any age.
    return bool(abs(jobs.read_clock(connection) - last.created_at) >= hours * clock.DAY / 24)
