from concurrent.futures import ThreadPoolExecutor

import pytest

from crossrec import clock
from crossrec.storage import jobs
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from crossrec.storage.tables import jobs as table
from crossrec_training.jobs.schedule import is_due


@pytest.fixture
def commit(database):
    return database.commit


def test_of_many_callers_at_once_one_queues_the_job_and_one_claims_it(commit):
    with ThreadPoolExecutor(8) as pool:
        (job_id,) = set(pool.map(lambda _: commit(jobs.enqueue_job), range(8)))
        leases = list(pool.map(lambda _: commit(jobs.claim_job, 60), range(8)))
    assert [lease.job_id for lease in leases if lease] == [job_id]


def test_a_job_waits_while_another_runs(commit):
    commit(jobs.enqueue_job)
    lease, waiting = commit(jobs.claim_job, 60), commit(jobs.enqueue_job)
    assert commit(jobs.claim_job, 60) is None
    commit(jobs.finish_job, lease, error="boom")
    assert commit(jobs.claim_job, 60).job_id == waiting


def test_a_silent_workers_job_is_retried_and_that_worker_can_no_longer_finish_it(commit):
    job_id = commit(jobs.enqueue_job)
    silent, successor = commit(jobs.claim_job, -1), commit(jobs.claim_job, 60)
    assert (successor.job_id, successor.attempt) == (job_id, 2)
    assert (
        commit(jobs.finish_job, silent),
        commit(jobs.renew_lease, silent, 60),
        commit(jobs.finish_job, successor),
    ) == (False, False, True)


def test_a_job_that_kills_every_worker_fails_in_the_end(commit):
    job_id = commit(jobs.enqueue_job)
    assert [bool(commit(jobs.claim_job, -1)) for _ in range(4)] == [True, True, True, False]
    assert commit(jobs.read_job, job_id).status == "failed"


def test_clean_restarts_do_not_count_against_a_job(commit):
    job_id = commit(jobs.enqueue_job)
    for _ in range(5):
        commit(jobs.give_back_job, commit(jobs.claim_job, 60))
    assert commit(jobs.claim_job, 60).job_id == job_id


@pytest.mark.parametrize("rule", [{"retrain_every_hours": 1}, {"retrain_after_events": 1}])
def test_a_job_from_a_clock_that_was_a_year_fast_neither_stops_nor_repeats_the_schedule(commit, settings, rule):
    settings, year = settings.model_copy(update=rule), 365 * clock.DAY
    commit(jobs.enqueue_job)
    commit(jobs.claim_job, 60)
    ahead = {name: table.c[name] + year for name in ("created_at", "lease_until")}
    commit(lambda connection: connection.execute(table.update().values(ahead)))
    commit(jobs.finish_job, commit(jobs.claim_job, 60))
    commit(add_events, [EventRow("u", "books", "a")])
    assert commit(is_due, settings)
    commit(jobs.enqueue_job)
    commit(jobs.finish_job, commit(jobs.claim_job, 60))
    assert not commit(is_due, settings)


def test_an_admins_request_takes_over_a_scheduled_job(commit):
    assert commit(jobs.enqueue_job, scheduled=True) == commit(jobs.enqueue_job)
    assert not commit(jobs.claim_job, 60).scheduled


def test_a_retrain_falls_due_by_new_events_or_by_time(commit, settings):
    def add(*items):
        commit(add_events, [EventRow("u", "books", item) for item in items])

    def due():
        rules = ({}, {"retrain_after_events": 2}, {"retrain_every_hours": 1e-9}, {"retrain_every_hours": 1})
        return [commit(is_due, settings.model_copy(update=rule)) for rule in rules]

    assert due() == [False] * 4
    add("a", "b")
    assert due() == [False, True, True, True]
    commit(jobs.enqueue_job)
    assert due() == [False] * 4
    commit(jobs.finish_job, commit(jobs.claim_job, 60))
    add("c")
    assert due() == [False, False, True, False]
    add("d")
    assert due() == [False, True, True, False]
