from dataclasses import dataclass, replace

import pytest

from crossrec_training.models.base import Axis, SearchSpace
from crossrec_training.options import Options
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.effort import Effort
from crossrec_training.tuning.search import Budget, Trial, search


@dataclass(frozen=True)
class Point:
    x: float = 1.0
    y: float = 0.0


AXES = [Axis("x", 2, 0.1, 100), Axis("y", 0.5, -1, 1)]


def toward(goal):
    return lambda point, _: Trial(point, None, -abs(point.x - goal.x) - abs(point.y - goal.y))


@pytest.mark.parametrize(
    ("budget", "best"), [(Budget(50), Point(8, -1)), (Budget(2), Point(2, 0)), (Budget(50, 0), Point())]
)
def test_the_search_climbs_until_its_budget_is_spent(budget, best):
    assert search(toward(Point(8, -5)), Point(), AXES, budget, Progress()).settings == best


def effort_after(dataset, checkpoint, **settings):
    provenance = replace(checkpoint.provenance, settings=checkpoint.provenance.settings | settings)
    return Effort(Run(dataset, Options(), ONE_PROCESS, replace(checkpoint, provenance=provenance)))


@pytest.mark.parametrize(("growth", "start"), [(1, Point(4, 0)), (3, Point())])
def test_a_retrain_starts_from_the_settings_that_won_unless_the_data_has_outgrown_them(
    dataset, checkpoint, growth, start
):
    searched_on = {"domains": dataset.items.domains, "events": dataset.events // growth}
    assert (
        effort_after(dataset, checkpoint, searched_on=searched_on, point={"x": 4}).starting_settings("point", Point())
        == start
    )


@pytest.mark.parametrize("goal", [Point(2, 0.5), Point(0.5, -0.5)])
def test_retrains_move_every_setting_both_ways(dataset, checkpoint, goal):
    record, point = {"searched_on": {"domains": dataset.items.domains, "events": dataset.events}}, Point()
    for _ in AXES:
        effort = effort_after(dataset, checkpoint, **record)
        point, record = (
            effort.search("point", SearchSpace(point, AXES, 9), toward(goal), 1, Progress()).settings,
            effort.record,
        )
    assert point == goal
