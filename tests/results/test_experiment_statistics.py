import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.experiments import ORDER_VALUES, daily_lifts
from crossrec import clock
from crossrec.results.assignment import hashed_arm, stays_in
from crossrec.results.interleaving import NO_TEAM, team_draft
from crossrec.results.schemas import Arm, Experiment
from crossrec.results.statistics import Moments, sizes_fit
from crossrec.results.verdicts import ArmTotals, judge_interleaving, judge_split


def experiment(*shares, name="test", **more):
    arms = [Arm(name="abc"[n], share=share) for n, share in enumerate(shares)]
    started_at = clock.to_datetime(clock.now() - 10 * clock.DAY)
    return Experiment(
        name=name, placement="p", arms=arms, status="running", started_at=started_at, stopped_at=None, **more
    )


def test_looking_every_day_seldom_loses_the_true_lift_and_finds_a_large_one():
    rng = np.random.default_rng(0)
    runs = [list(daily_lifts(rng, ORDER_VALUES["revenue, log-normal"], 0.6)) for _ in range(25)]
    assert sum(all(each.low <= 0.6 <= each.high for each in run) for run in runs) >= 23
    assert sum(run[-1].low > 0 for run in runs) >= 20


def test_arms_get_their_shares_and_each_experiment_draws_anew():
    users = [f"user-{n}" for n in range(20_000)]
    first, second = ([hashed_arm(experiment(1, 1, 2, name=name), user) for user in users] for name in "xy")
    assert np.bincount(first) / len(users) == pytest.approx([0.25, 0.25, 0.5], abs=0.01)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_each_arm_loses_the_same_share_of_users_with_two_ids():
    uneven, kept, all_ = experiment(1, 4), Counter(), Counter()
    for n in range(20_000):
        arm, other = (hashed_arm(uneven, f"{kind}{n}") for kind in ("guest", "account"))
        all_[arm] += 1
        kept[arm] += stays_in(uneven, arm, other, f"guest{n}")
    assert kept[0] / all_[0] == pytest.approx(kept[1] / all_[1], abs=0.02)


def test_lost_users_are_noticed_and_chance_is_not():
    sizes = np.random.default_rng(0).multinomial(500, [0.1, 0.9], 300).cumsum(axis=0)
    assert all(sizes_fit(each.tolist(), [1, 9]) for each in sizes)
    assert not sizes_fit([50_000, 48_000], [1, 1])


def totals(users, buyers):
    return ArmTotals(Moments(users, buyers, buyers, buyers), Moments(users, 0, 0, 0))


@pytest.mark.parametrize(
    ("first", "second", "finding", "sentence"),
    [
        ((9_000, 300), (9_000, 450), "better", "'b' is better than 'a': +50.0% in purchases per user"),
        ((9_000, 450), (9_000, 300), "worse", "'b' is worse than 'a'"),
        ((9_000, 300), (9_000, 340), "undecided", "more days."),
        ((9_000, 300), (9_000, 300), "undecided", "over a year."),
        ((100, 10), (100, 20), "undecided", "too few buyers to tell yet; a first figure may take about 2"),
        ((0, 0), (0, 0), "undecided", "too few buyers"),
        ((9_000, 300), (7_000, 450), "undecided", "cannot be trusted"),
    ],
)
def test_the_verdict_is_one_plain_sentence(first, second, finding, sentence):
    result = judge_split(experiment(1, 1), [totals(*first), totals(*second)], 0)
    assert (result.arms[1].finding, sentence in result.verdict) == (finding, True), result.verdict


@pytest.mark.parametrize(
    ("users", "finding"),
    [
        ({(1, 0): 100, (0, 1): 180}, "better"),
        ({(1, 0): 100, (0, 1): 100, (0, 5_000): 1}, "undecided"),
        ({(0, 1): 600}, "better"),
    ],
)
def test_interleaving_is_decided_by_many_users_and_not_by_one(users, finding):
    assert judge_interleaving(experiment(1, 1, interleave=True), users).arms[1].finding == finding


rankings = st.permutations(range(9)).map(lambda order: order[:6])


@given(rankings, rankings, st.integers())
def test_a_draft_is_full_and_fair_and_keeps_what_both_have_at_one_place(first, second, seed):
    mixed, teams = team_draft(first, second, random.Random(seed))
    assert len(set(mixed)) == len(teams) == 6
    assert abs(teams.count("0") - teams.count("1")) <= 1
    for place, (item, team) in enumerate(zip(mixed, teams, strict=True)):
        assert item in (first + second if team == NO_TEAM else (first, second)[int(team)])
        assert first[place] != second[place] or (item, team) == (first[place], NO_TEAM)


@given(rankings, rankings)
def test_clicks_that_ignore_the_items_favour_neither_team(first, second):
    rng = random.Random(0)
    drafts = np.array([list(team_draft(first, second, rng)[1]) for _ in range(400)])
    assert np.abs((drafts == "0").mean(axis=0) - (drafts == "1").mean(axis=0)).max() < 0.2
