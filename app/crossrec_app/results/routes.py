from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, TypeVar

from fastapi import Query, Request
from sqlalchemy import Connection

from crossrec.errors import UnavailableError
from crossrec.results.schemas import (
    Experiment,
    ExperimentName,
    ExperimentPlan,
    ExperimentReport,
    Experiments,
    Performance,
    PerformanceQuery,
)
from crossrec.storage.results import experiments, totals
from crossrec.storage.results.credits import settle_credits
from crossrec_app.service import Service
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

Given = TypeVar("Given")
Found = TypeVar("Found")

router = keyed_router("results")


@router.get("/admin/performance")
async def read_performance(request: Request, query: Annotated[PerformanceQuery, Query()]) -> Performance:
    """Lists, clicks, purchases and revenue for each placement, and within it by version, strategy and day."""
    return await backend(request).read(_read_settled, totals.read_performance, query)


@router.post("/admin/experiments", status_code=201)
async def start_experiment(request: Request, plan: ExperimentPlan) -> Experiment:
    """Every process takes part within two seconds, once it has loaded the arms' versions."""
    return await backend(request).write(_start, plan)


@router.get("/admin/experiments")
async def list_experiments(request: Request) -> Experiments:
    """The newest first."""
    return Experiments(experiments=await backend(request).query(experiments.read_experiments))


@router.get("/admin/experiments/{name}")
async def read_experiment(request: Request, name: ExperimentName) -> ExperimentReport:
    """With its result so far, which may be looked at as often as you like."""
    return await backend(request).read(_read_settled, experiments.read_report, name)


@router.post("/admin/experiments/{name}/stop")
async def stop_experiment(request: Request, name: ExperimentName) -> ExperimentReport:
    """Everyone gets the placement as it is saved again."""
    await backend(request).commit(experiments.stop_experiment, name)
    return await read_experiment(request, name)


def _start(service: Service, plan: ExperimentPlan) -> Experiment:
    started = service.releases.start_experiment(plan)
    service.follow_catalog()
    service.other_versions.follow()
    return started


def _read_settled(service: Service, read: Callable[[Connection, Given], Found], given: Given) -> Found:
    """With what this process has served, and the latest events, unless the database takes no writes."""
    with suppress(UnavailableError):
        service.recorder.flush()
        settle_credits(service.database, most_batches=2, with_retries=True)
    with service.database.snapshot() as connection:
        return read(connection, given)
