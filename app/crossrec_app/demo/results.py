"""Generates four weeks of results for the demo shop, with an experiment that has ended."""

import numpy as np
from sqlalchemy import Connection

from crossrec import clock
from crossrec.results.schemas import Arm, Experiment
from crossrec.results.statistics import Moments
from crossrec.results.verdicts import ArmTotals, judge_split
from crossrec.storage.results.experiments import add_closed_experiment
from crossrec.storage.results.totals import add_to_totals

_DAYS, _USERS_IN_AN_ARM, _MEAN_PRICE = 28, 20_000, 17.5
_DAILY_LISTS_AND_CLICK_RATES = {"home": (2_600, 0.07), "product-page": (4_100, 0.05), "cart": (700, 0.11)}


def add_generated_results(connection: Connection) -> None:
    rng, today, rows = np.random.default_rng(0), clock.now() // clock.DAY, []
    for day in range(today - _DAYS, today):
        for placement, (usual, click_rate) in _DAILY_LISTS_AND_CLICK_RATES.items():
            lists = int(rng.poisson(usual * (1 + 0.2 * np.sin(day * 2 * np.pi / 7))))
            purchases = int(rng.binomial(clicks := int(rng.binomial(lists, click_rate)), 0.12))
            revenue = round(float(rng.gamma(purchases, _MEAN_PRICE)), 2)
            rows.append((day, placement, "generated", "personalized", lists, clicks, purchases, revenue))
    add_to_totals(connection, rows)

    experiment = Experiment(
        name="home-against-bestsellers",
        placement="home",
        arms=[Arm(name="bestsellers", bestsellers=True), Arm(name="model")],
        status="stopped",
        started_at=clock.to_datetime((today - _DAYS) * clock.DAY),
        stopped_at=clock.to_datetime(today * clock.DAY),
        generated=True,
    )
    purchases_by_arm = (rng.poisson(rate, _USERS_IN_AN_ARM + rng.integers(-90, 90)) for rate in (0.2, 0.23))
    totals = [
        ArmTotals(Moments.of(1.0 * each), Moments.of(rng.gamma(3 * each, _MEAN_PRICE / 3))) for each in purchases_by_arm
    ]
    add_closed_experiment(connection, experiment, judge_split(experiment, totals, left_out=0))
