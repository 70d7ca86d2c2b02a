"""`crossrec performance` and `crossrec experiments`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crossrec_app.cli.terminal import AsJson, command_group, parsed_json, print_json, print_table, say, validated

if TYPE_CHECKING:
    from sqlalchemy import Connection

app = command_group("Compare models and rules on a placement, by what their users buy.")

Placement = Annotated[str | None, typer.Option(metavar="NAME", help="Only this placement.")]
Since = Annotated[str | None, typer.Option("--from", metavar="DAY", help="From this day or time on, in UTC.")]
Until = Annotated[str | None, typer.Option("--to", metavar="DAY", help="Up to and including this day.")]
_FORMATS = {"lists": ",", "clicks": ",", "click_rate": ".2%", "purchases": ",", "revenue": ",.2f"}
_BREAKDOWNS = {"version": "versions", "strategy": "strategies", "day": "days"}


def performance(
    placement: Placement = None,
    since: Since = None,
    until: Until = None,
    by: Annotated[Literal["version", "strategy", "day"] | None, typer.Option(help="Within each placement.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the lists, clicks, purchases and revenue of each placement."""
    from crossrec.results.schemas import PerformanceQuery
    from crossrec.storage.results.totals import read_performance

    query = validated(PerformanceQuery, {"placement": placement, "from": since, "to": until})
    with settled_results() as connection:
        found = read_performance(connection, query)
    if as_json:
        print_json(found.model_dump(mode="json"))
        return
    rows = (
        (each.name, *[part.name] * bool(by), *(format(getattr(part, name), form) for name, form in _FORMATS.items()))
        for each in found.placements
        for part in (getattr(each, _BREAKDOWNS[by]) if by else [each])
    )
    print_table(("placement", *filter(None, [by]), "lists", "clicks", "click rate", "purchases", "revenue"), rows)


@app.command()
def start(
    name: str,
    placement: Annotated[str, typer.Option(metavar="NAME")],
    arms: Annotated[
        list[str],
        typer.Option("--arm", metavar="JSON", help='Such as {"name": "plain", "bestsellers": true}. Give two or more.'),
    ],
    interleave: Annotated[bool, typer.Option("--interleave", help="Mix two arms in every list.")] = False,
    metric: Annotated[Literal["revenue", "purchases"], typer.Option(help="What the verdict goes by.")] = "revenue",
) -> None:
    """Start an experiment. The other arms are compared with the first."""
    from crossrec.results.schemas import ExperimentPlan
    from crossrec.settings import load_settings
    from crossrec_app.cli.resources import open_releases

    given = {"name": name, "placement": placement, "interleave": interleave, "metric": metric}
    plan = validated(ExperimentPlan, given | {"arms": [parsed_json(arm, "--arm") for arm in arms]})
    with open_releases(load_settings()) as releases:
        releases.start_experiment(plan)
    say(f"Started {plan.name}.")


@app.command("list")
def list_experiments(as_json: AsJson = False) -> None:
    """List the experiments, the newest first."""
    from crossrec.storage.results.experiments import read_experiments
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database, database.read() as connection:
        found = read_experiments(connection)
    if as_json:
        print_json([each.model_dump(mode="json") for each in found])
    else:
        rows = ((e.name, e.placement, e.status + ", generated" * e.generated, f"{e.started_at:%F %T}") for e in found)
        print_table(("name", "placement", "status", "started (UTC)"), rows)


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Show an experiment's result so far."""
    from crossrec.storage.results.experiments import read_report

    with settled_results() as connection:
        report = read_report(connection, name.strip().lower())
    if as_json:
        print_json(report.model_dump(mode="json"))
        return
    result, rows = report.result, []
    columns = ("users", "clicks") if report.interleave else ("users", "buyers", "purchases", "revenue")
    for arm in result.arms:
        lift = arm.lifts.get(result.metric)
        interval = lift and f"{lift.estimate:+.1%} ({lift.low:+.1%} to {lift.high:+.1%})"
        rows.append((arm.name, *(f"{getattr(arm, column):,.0f}" for column in columns), interval))
    print_table(("arm", *columns, f"lift in {result.metric}"), rows)
    say(result.verdict + " These figures are generated." * report.generated)


@app.command()
def stop(name: str, as_json: AsJson = False) -> None:
    """Stop an experiment, and show its result."""
    from crossrec.storage.results.experiments import stop_experiment
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database:
        database.commit(stop_experiment, name.strip().lower())
    show(name, as_json)


@contextmanager
def settled_results() -> Iterator["Connection"]:
    """A snapshot in which the latest events have their credit, whether or not a service is running."""
    from crossrec.storage.results.credits import settle_credits
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database:
        settle_credits(database, most_batches=10_000, with_retries=True)
        with database.snapshot() as connection:
            yield connection
