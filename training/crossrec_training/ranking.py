"""Tunes the ranking models on a validation split, blends them, and refits the winners on all the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossrec.arrays import Ints
from crossrec.scoring.histories import Histories
from crossrec.scoring.ranker import NEIGHBORS, POPULARITY, Group, Ranker
from crossrec_training.als import AlsSettings
from crossrec_training.blending import Mix, blend, is_informative
from crossrec_training.likes import count_likes
from crossrec_training.members import ALS, BROAD_ALS, ETL, families
from crossrec_training.panels import Member, Panel, Signal, add_signal
from crossrec_training.plans import Plan, alone, fit_popularity, make_ranker
from crossrec_training.progress import Progress
from crossrec_training.recency import choose_recency
from crossrec_training.run import Run
from crossrec_training.search import Trial, search
from crossrec_training.splits import Segment, Split, split_likes
from crossrec_training.team import Team

_FEWEST_USERS = 20  # in a segment, for its weights to be chosen on validation
_FEWEST_SHARED_USERS = 3  # with fewer, no domain is thought to tell of another
_GROUP_WEIGHTS = {Group.WARM: 1.0, Group.COLD: 0.25}  # in the figure that the search improves


@dataclass(frozen=True)
class RankingCandidate:
    """Fitted without the held-out rows."""

    split: Split
    settings: dict[str, Any]  # of each family
    curve: list[tuple[int, float]]  # ETL's validation figure by epoch
    plan: Plan
    mixes_alone: dict[Segment, Mix]  # what each domain could do without the others
    members: dict[str, Member]

    def ranker(self, plan: Plan, domain: int) -> Ranker:
        return make_ranker(plan, self.members, self.split.train, self.split.dataset.items.starts, domain)


def tune_ranking(run: Run, progress: Progress) -> RankingCandidate:
    split = split_likes(run.dataset, run.options.seed, run.live.provenance.snapshot_at if run.live else None)
    starts = run.dataset.items.starts
    likes = run.team.run(count_likes, split.train, starts[-1])
    panels = {segment: Panel.of(split, segment, likes) for segment in split.held_out}
    panels = {segment: panel for segment, panel in panels.items() if len(panel.likes) >= _FEWEST_USERS}
    trials = _search_families(run, split.train, panels, progress.part(0, 0.85))
    settings = {name: trial.settings for name, trial in trials.items()}
    members = {name: trial.fitted for name, trial in trials.items()}

    progress = progress.part(0.85, 1, "blending")
    # The leader's own users are enough for so coarse a choice.
    recency = choose_recency(run.dataset, Team(run.team.devices), settings.get(ALS, AlsSettings()), run.options.seed)
    members[POPULARITY] = run.team.run(fit_popularity, split.train, starts, recency.trend_half_life)
    joined = [name for name in members if name != BROAD_ALS and (name != POPULARITY or run.options.ranker == "blend")]
    mixes, mixes_alone = {}, {}
    for domain in (with_likes := np.add.reduceat(likes, starts[:-1]).nonzero()[0].tolist()):
        part = progress.part(domain / len(starts), (domain + 1) / len(starts))
        warm, cold = Segment(domain, Group.WARM), Segment(domain, Group.COLD)
        if warm not in panels:
            mixes[warm] = _untuned_mix(members, Group.WARM)
        else:
            mixes[warm], quality = blend(panels[warm], _signals(panels[warm], members, joined))
            if len(with_likes) > 1:
                own = [alone(name, domain) if name in (ETL, ALS) else name for name in joined]
                members |= _fit(run, split.train, settings, [name for name in own if name not in members], part)
                signals = _signals(panels[warm], members, own)
                mixes_alone[warm], quality_alone = blend(
                    panels[warm], {name: pair[:1] for name, pair in signals.items()}
                )
                if quality_alone > quality:
                    mixes[warm] = mixes_alone[warm]
        if run.options.ranker == "etl" and not settings[ETL].carries:
            continue
        if cold in panels:
            mix = _cold_mix(panels[cold], members, joined)
            if mix and is_informative(panels[cold], members, mix):
                mixes[cold] = mix
        elif _shared_users(run.dataset.histories, starts, domain) >= _FEWEST_SHARED_USERS:
            mixes[cold] = _untuned_mix(members, Group.COLD)
    plan = Plan({segment: mix for segment, mix in mixes.items() if mix}, recency)
    return RankingCandidate(split, settings, trials[ETL].curve, plan, mixes_alone, members)


def refit_rankers(run: Run, plan: Plan, settings: Mapping[str, Any], progress: Progress) -> dict[str, Ranker]:
    histories, index = run.dataset.histories, run.dataset.items
    members = _fit(run, histories, settings, [name for name in plan.member_names if name != POPULARITY], progress)
    members[POPULARITY] = run.team.run(fit_popularity, histories, index.starts, plan.recency.trend_half_life)
    return {
        name: make_ranker(plan, members, histories, index.starts, domain) for domain, name in enumerate(index.domains)
    }


def _search_families(
    run: Run, train: Histories, panels: dict[Segment, Panel], progress: Progress
) -> dict[str, Trial[Any, Member]]:
    trials: dict[str, Trial[Any, Member]] = {}
    done, starts = 0.0, run.dataset.items.starts
    for name, family in families(run).items():
        part = progress.part(done, done := done + family.time_share, f"tuning {name}")
        start = run.starting_settings(name, family.start)
        if not panels:
            trials[name] = Trial(start, family.fit(train, starts, start, part), np.nan)
            continue
        # Neighbours are there to add what the embeddings miss, so they are judged beside those.
        beside = {
            segment: _blended_signal(panel, {name: trial.fitted for name, trial in trials.items()})
            for segment, panel in panels.items()
            if name == NEIGHBORS
        }

        def attempt(settings: Any, progress: Progress, family: Any = family, beside: Any = beside) -> Any:
            return family.attempt(train, starts, settings, lambda member: _quality(member, panels, beside), progress)

        budget = run.budget(family.trials, family.time_share)
        trials[name] = search(attempt, start, run.free_axes(name, family.axes), budget, part)
    return trials


def _quality(member: Member, panels: Mapping[Segment, Panel], beside: Mapping[Segment, list[Signal]]) -> float:
    """The weighted geometric mean over the segments of the member's best figure."""
    figures = [
        blend(panel, {"member": panel.signals(member), "beside": beside.get(segment, [])}, steps=(0.5, 0.2)).quality
        for segment, panel in panels.items()
    ]
    weights = [_GROUP_WEIGHTS[segment.group] * min(len(panel.likes), 400) for segment, panel in panels.items()]
    return float(np.exp(np.average(np.log(np.maximum(figures, 1e-4)), weights=weights)))


def _blended_signal(panel: Panel, members: Mapping[str, Member]) -> list[Signal]:
    signals = _signals(panel, members, list(members))
    mix = blend(panel, signals, steps=(0.5,)).mix
    total = Signal(np.zeros(len(panel.owners), np.float32), np.zeros_like(panel.barred))
    for name, pair in mix.items():
        for signal, weight in zip(signals[name], pair, strict=True):
            add_signal(total, signal, weight)
    return [total]


def _signals(panel: Panel, members: Mapping[str, Member], names: list[str]) -> dict[str, list[Signal]]:
    return {name: panel.signals(members[name]) for name in names}


def _fit(
    run: Run, histories: Histories, settings: Mapping[str, Any], names: list[str], progress: Progress
) -> dict[str, Member]:
    members, starts = {}, run.dataset.items.starts
    for n, name in enumerate(names):
        family, _, domain = name.partition("@")
        span = starts[int(domain) : int(domain) + 2] if domain else starts
        part = progress.part(n / len(names), (n + 1) / len(names))
        members[name] = families(run)[family].fit(histories, span, settings[family], part)
    return members


def _cold_mix(panel: Panel, members: Mapping[str, Member], names: list[str]) -> Mix:
    """Few users are held out for this group, and the mean of two blends is steadier than either."""
    line_ups = [names, [BROAD_ALS if name == ETL else name for name in names]] if BROAD_ALS in members else [names]
    signals = _signals(panel, members, list({name for line_up in line_ups for name in line_up}))
    mean: Mix = {}
    for line_up in line_ups:
        for name, pair in blend(panel, {name: signals[name] for name in line_up}).mix.items():
            mean[name] = mean.get(name, 0) + pair / len(line_ups)
    return mean


def _untuned_mix(members: Mapping[str, Member], group: Group) -> Mix:
    """For too little data to validate on. Counting shared users is the one thing that cannot go wrong there."""
    pair = np.array([1, 0.5] if group == Group.WARM else [0, 1], np.float32)
    if NEIGHBORS not in members:
        return {ETL: pair}
    return {NEIGHBORS: pair, ALS: pair, POPULARITY: np.array([0.01, 0], np.float32)}


def _shared_users(histories: Histories, starts: Ints, domain: int) -> int:
    """Users with likes both in this domain and in another."""
    likes = histories.where(histories.weights > 0)
    inside = np.diff(likes.where((likes.items >= starts[domain]) & (likes.items < starts[domain + 1])).starts)
    return int(((inside > 0) & (inside < np.diff(likes.starts))).sum())
