"""The register of experiments. A placement has at most one that is running."""

import json
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from crossrec import clock, limits
from crossrec.errors import ConflictError, InvalidInputError, NotFoundError
from crossrec.results.schemas import Experiment, ExperimentPlan, ExperimentReport, Result
from crossrec.results.verdicts import judge_interleaving, judge_split
from crossrec.rules import Rulebook, check_placement
from crossrec.storage.attributes import read_types_of_all_domains
from crossrec.storage.changes import count_rule_change
from crossrec.storage.database import Lock, lock
from crossrec.storage.placements import read_placements, require_no_experiment
from crossrec.storage.results.assignments import read_arm_totals, read_team_clicks
from crossrec.storage.tables import assignments, experiments
from crossrec.storage.versions import read_version

_NEWEST_FIRST = select(experiments).order_by(experiments.c.started_at.desc())


def start_experiment(connection: Connection, plan: ExperimentPlan) -> Experiment:
    """Starting a running one again with the same plan changes nothing, so a request can be retried."""
    lock(connection, Lock.RELEASES)
    count_rule_change(connection)
    if row := connection.execute(select(experiments).where(experiments.c.name == plan.name)).first():
        if row.stopped_at is None and json.loads(row.plan) == plan.model_dump(mode="json"):
            return _experiment(row)
        raise ConflictError(f"there is an experiment {plan.name!r} already", field="name")
    require_no_experiment(connection, plan.placement)
    rulebook, types = Rulebook(placements=read_placements(connection)), read_types_of_all_domains(connection)
    for number, arm in enumerate(plan.arms):
        controls = rulebook.for_arm(plan.placement, arm).placement(plan.placement)
        check_placement(controls, types, f"arms.{number}.controls")
        if arm.model_version:
            read_version(connection, arm.model_version)
    running = select(func.count()).where(experiments.c.stopped_at.is_(None))
    if connection.execute(running).scalar_one() >= limits.RUNNING_EXPERIMENTS:
        raise InvalidInputError(f"at most {limits.RUNNING_EXPERIMENTS} experiments can run at once")
    values = {"name": plan.name, "placement": plan.placement, "plan": plan.model_dump_json(), "started_at": clock.now()}
    connection.execute(insert(experiments).values(values))
    return _experiment(_row(connection, plan.name))


def stop_experiment(connection: Connection, name: str) -> None:
    """Purchases from now on do not count. Late events and returns still do."""
    _row(connection, name)
    count_rule_change(connection)
    running = update(experiments).where(experiments.c.name == name, experiments.c.stopped_at.is_(None))
    connection.execute(running.values(stopped_at=clock.now()))


def read_experiments(connection: Connection) -> list[Experiment]:
    return list(map(_experiment, connection.execute(_NEWEST_FIRST)))


def read_running(connection: Connection) -> dict[str, Experiment]:
    """By placement."""
    running = connection.execute(_NEWEST_FIRST.where(experiments.c.stopped_at.is_(None)))
    return {row.placement: _experiment(row) for row in running}


def read_report(connection: Connection, name: str) -> ExperimentReport:
    experiment = _experiment(row := _row(connection, name))
    if row.result:
        result = Result.model_validate_json(row.result)
    elif experiment.interleave:
        result = judge_interleaving(experiment, read_team_clicks(connection, name))
    else:
        result = judge_split(experiment, *read_arm_totals(connection, name, len(experiment.arms)))
    return ExperimentReport(**dict(experiment), result=result)


def add_closed_experiment(connection: Connection, experiment: Experiment, result: Result) -> None:
    plan = experiment.model_dump_json(include=set(ExperimentPlan.model_fields))
    times = {name: clock.from_datetime(getattr(experiment, name)) for name in ("started_at", "stopped_at")}
    values = experiment.model_dump(include={"name", "placement", "generated"}) | times
    connection.execute(insert(experiments).values(**values, plan=plan, result=result.model_dump_json()))


def close_old_experiments(connection: Connection, stopped_before: int) -> None:
    """Keeps their results as they stand, and forgets their users."""
    lock(connection, Lock.EVENTS, shared=True)
    lock(connection, Lock.RESULTS)
    old = select(experiments.c.name).where(experiments.c.stopped_at < stopped_before, experiments.c.result.is_(None))
    for name in connection.scalars(old).all():
        result = read_report(connection, name).result.model_dump_json()
        connection.execute(update(experiments).where(experiments.c.name == name).values(result=result))
        connection.execute(delete(assignments).where(assignments.c.experiment == name))


def _row(connection: Connection, name: str) -> Row[*tuple[Any, ...]]:
    if row := connection.execute(select(experiments).where(experiments.c.name == name)).first():
        return row
    raise NotFoundError(f"there is no experiment {name!r}", field="name")


def _experiment(row: Row[*tuple[Any, ...]]) -> Experiment:
    return Experiment(
        **json.loads(row.plan),
        status="stopped" if row.stopped_at else "running",
        started_at=clock.to_datetime(row.started_at),
        stopped_at=row.stopped_at and clock.to_datetime(row.stopped_at),
        generated=row.generated,
    )
