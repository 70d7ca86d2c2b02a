from dataclasses import replace

import numpy as np
import pytest

from crossrec.data.histories import NO_TIME
from crossrec.engine.live_counts import LikeChanges, LiveCounts
from crossrec.models.blend import UserGroup
from crossrec_training.evaluation.held_out_files import report_on
from crossrec_training.evaluation.splits import split_log
from crossrec_training.evaluation.statistics import balanced
from crossrec_training.evaluation.timeline import LikeLog, Timeline
from crossrec_training.runtime.processes import ONE_PROCESS
from tests.support.shops import checkerboard, dataset_of, event
from tests.support.timed_shops import END, timed_shop


def pairs_of(cases):
    return {
        pair
        for each in cases.values()
        for pair in zip(each.targets.users.tolist(), each.targets.items.tolist(), strict=True)
    }


@pytest.mark.parametrize("rated", [False, True])
def test_without_times_no_case_is_fitted_on_or_used_for_both_tuning_and_report(dataset, rated):
    split = split_log(dataset, ONE_PROCESS, 0, rated=rated)
    assert pairs_of(split.tuning).isdisjoint(pairs_of(split.report))
    for training, cases in ((split.training, split.tuning), (split.report_training, split.report)):
        rows, items = training.histories, (training.numbers >= 0).nonzero()[0]
        assert pairs_of(cases).isdisjoint(zip(rows.users.tolist(), items[rows.items].tolist(), strict=True))
    assert (
        list(split.tuning)
        == list(split.report)
        == [(d, g) for d in ("books", "films") for g in (UserGroup.WARM, UserGroup.COLD)]
    )
    for each in (*split.tuning.values(), *split.report.values()):
        known = set(zip(each.histories.users.tolist(), each.histories.items.tolist(), strict=True))
        assert known.isdisjoint(zip(each.targets.requests.tolist(), each.targets.items.tolist(), strict=True))


def test_with_times_each_step_sees_only_the_past_and_a_domain_without_any_is_drawn_at_random(tmp_path):
    launch = [event(f"u{n}", "gifts", "novelty", timestamp=END - n) for n in range(20)]
    dataset = dataset_of(timed_shop(600).events + launch + checkerboard(domains=("books",)), tmp_path)
    split = split_log(dataset, ONE_PROCESS, 0)
    cuts, tuning, report = (
        split.cuts["gifts"],
        *(each["gifts", UserGroup.WARM] for each in (split.tuning, split.report)),
    )
    assert split.cuts["books"] is None
    assert split.training.histories.times.max() < cuts.tuned_from <= tuning.targets.times.min()
    assert tuning.targets.times.max() < cuts.reported_from <= report.targets.times.min()
    assert (report.histories.times < report.request_times[report.histories.users]).all()
    assert report.histories.times.max() > cuts.reported_from
    (novelty,) = dataset.items.find("gifts", ["novelty"])
    assert (novelty in report.targets.items, split.training.numbers[novelty]) == (True, -1)


def test_a_request_does_not_see_the_other_lines_of_its_order(tmp_path):
    events = timed_shop(600).events
    lines = [
        each | {"item_id": each["item_id"] + suffix, "timestamp": each["timestamp"] + late, "order_id": f"o{n}"}
        for n, each in enumerate(events)
        for suffix, late in (("", 0), ("-twin", 5))
    ]
    cases = split_log(dataset_of(lines, tmp_path), ONE_PROCESS, 0).report["gifts", UserGroup.WARM]
    assert set(np.diff(cases.histories.starts) % 2) == {0}
    assert np.mean(np.bincount(cases.targets.requests) == 2) > 0.99
    assert NO_TIME not in cases.histories.times


def test_no_one_key_outweighs_the_others():
    keys = np.repeat(np.arange(20), [5_000] + [10] * 19)
    assert np.bincount(keys, balanced(np.ones(len(keys)), keys)).tolist() == pytest.approx([20] + [10] * 19)


def test_a_model_with_scales_but_no_rating_model_is_scored_on_ranking_alone(dataset, checkpoint):
    report = report_on(replace(checkpoint.model, ratings=None), dataset, np.arange(len(dataset.arrivals)) % 10 == 0)
    assert ([entry.domain for entry in report.ranking], report.ratings) == (["books", "films"], [])


def test_a_timeline_counts_the_likes_that_stood_at_each_moment(gift_log):
    split = split_log(gift_log, ONE_PROCESS, 0)
    events, since = gift_log.histories, split.cuts["gifts"].tuned_from
    timeline, counts = (
        Timeline(LikeLog.of(gift_log, events, since, ONE_PROCESS), split.report.values()),
        LiveCounts(np.empty(0)),
    )
    for moment, changes in zip(timeline.moments.tolist(), timeline.changes("gifts"), strict=True):
        likes, counts = events.where(events.times < moment).interactions.likes, counts.with_changes(changes, moment)
        afresh = LiveCounts(np.empty(0)).with_changes(LikeChanges(likes.items, likes.weights, likes.times), moment)
        found, expected = (each.trends(len(gift_log.items), moment).likes for each in (counts, afresh))
        np.testing.assert_allclose(found, expected, atol=0.02)
