"""Tunes ISGD-MF, on all domains together and on each alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from crossrec.models.blend import UserGroup
from crossrec.models.model import Model
from crossrec.models.rating_context import SIGNALS
from crossrec_training.evaluation.cases import Cases, Segment
from crossrec_training.evaluation.replay import RatingReplay, with_catalog
from crossrec_training.evaluation.splits import Split
from crossrec_training.evaluation.statistics import estimate
from crossrec_training.models.isgd import spec as isgd
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.models.registry import single_domain_name
from crossrec_training.run import Run
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.effort import Effort, single_domain_shares
from crossrec_training.tuning.plans import RatingPlan
from crossrec_training.tuning.search import Trial

ALL_DOMAINS = ""
_FEWEST_RATINGS = 50  # held out, for anything to be chosen on them
_REQUESTS_FOR_CONTEXT = 2_000  # in each segment
_PROOF = 3  # standard errors


@dataclass(frozen=True)
class TunedRatings:
    """Both go by the one domain that a model is fitted on, or ALL_DOMAINS."""

    plans: dict[str, RatingPlan]
    models: dict[str, Model]  # fitted on the split's training set; none if it left too little to tune on

    @property
    def plan(self) -> RatingPlan:
        return self.plans[ALL_DOMAINS]

    @property
    def settings(self) -> dict[str, IsgdSettings]:
        return {_name(only): plan.settings for only, plan in self.plans.items()}


def tune_ratings(run: Run, split: Split, progress: Progress) -> TunedRatings:
    training = split.training
    rated = training.histories.items[~np.isnan(training.histories.ratings)]
    sizes = dict(
        zip(training.items.domains, np.diff(np.sort(rated).searchsorted(training.items.starts)).tolist(), strict=True)
    )
    cases = {segment: each for segment, each in split.tuning.items() if sizes.get(segment.domain)}
    if sum(map(len, cases.values())) < _FEWEST_RATINGS:
        start = Effort(run).starting_settings(isgd.NAME, isgd.SEARCH_SPACE.start)
        return TunedRatings({ALL_DOMAINS: RatingPlan(start, {})}, {})

    warm = {
        domain: each
        for (domain, group), each in cases.items()
        if group == UserGroup.WARM and len(each) >= _FEWEST_RATINGS
    }
    shares = single_domain_shares(run, {domain: sizes[domain] for domain in warm}) if len(sizes) > 1 else {}
    done = 0.5 if shares else 1
    found = {ALL_DOMAINS: _search(run, split, cases, ALL_DOMAINS, done, progress.part(0, done))}
    for domain, share in shares.items():
        own = warm[domain].with_events(warm[domain].histories.within(run.dataset.items.span_of(domain)))
        part = progress.part(done, done := done + share / 2)
        found[domain] = _search(run, split, {Segment(domain, UserGroup.WARM): own}, domain, share / 2, part)
    return TunedRatings(
        {only: each[0] for only, each in found.items()}, {only: each[1] for only, each in found.items()}
    )


def _name(only: str) -> str:
    return single_domain_name(isgd.NAME, only) if only else isgd.NAME


def _search(
    run: Run, split: Split, cases: Mapping[Segment, Cases], only: str, budget_share: float, progress: Progress
) -> tuple[RatingPlan, Model]:
    effort, training, name = Effort(run), split.training, _name(only)

    def attempt(settings: IsgdSettings, progress: Progress) -> Trial[IsgdSettings, tuple[RatingPlan, Model]]:
        fitted = RatingPlan(settings, {}).fit(run, training, progress, only)
        assert fitted.ratings
        plan, spreads = RatingPlan(settings, _fit_transfer(run, fitted, cases)), fitted.ratings.spreads
        model = plan.applied_to(fitted.ratings, training)
        replay = RatingReplay.of(model, run.dataset)
        # In units of each domain's spread, so that a 0–100 domain does not drown a 1–5 one.
        losses = [
            (replay.errors(domain, each) / spreads[training.items.domain_numbers[domain]]) ** 2 @ each.weights
            for (domain, _), each in cases.items()
        ]
        return Trial(settings, (plan, model), -float(sum(losses)))

    space = replace(isgd.SEARCH_SPACE, start=effort.starting_settings(name, isgd.SEARCH_SPACE.start))
    plan, model = effort.search(name, space, attempt, isgd.COST * budget_share, progress).fitted
    assert model.ratings
    plan = replace(plan, context=_fit_context(run, split, plan, model, cases))
    return plan, plan.applied_to(model.ratings, training)


def _fit_transfer(run: Run, model: Model, cases: Mapping[Segment, Cases]) -> dict[str, float]:
    """Fits, by least squares, how far a user's other domains can be trusted in each domain.

    Where no user is shared, that is not at all.
    """
    transfer, replay = dict.fromkeys(run.dataset.items.domains, 0.0), RatingReplay.of(model, run.dataset)
    for (domain, group), each in cases.items():
        if group == UserGroup.COLD:
            average = replay.predict(each.with_events(each.histories.items < 0))
            personal = np.nan_to_num(replay.predict(each) - average)
            gain = each.mean(personal * np.nan_to_num(each.targets.ratings - average))
            if gain.exceeds(0, errors=1):
                transfer[domain] = min(gain.mean / each.mean(personal**2).mean, 1)
    return transfer


def _fit_context(
    run: Run, split: Split, plan: RatingPlan, model: Model, cases: Mapping[Segment, Cases]
) -> dict[str, float]:
    """Fits, by least squares, the weights of the context's signals that lessen the errors beyond chance."""
    training, dataset = split.training, run.dataset
    assert model.ratings
    if not (training.vocabulary or any(split.cuts.values())):
        return {}
    engine = with_catalog(replace(plan, context={SIGNALS[0]: 0}).applied_to(model.ratings, training), dataset)
    context, replays, parts = engine.model.rating_context, [], []
    assert context
    # A prediction is linear in the weights, so each signal shows as the change that a weight of 1 makes.
    for weights in np.eye(len(SIGNALS) + 1, len(SIGNALS), -1, np.float32):
        variant = replace(engine.model, rating_context=replace(context, weights=weights))
        replays.append(RatingReplay(replace(engine, catalog=replace(engine.catalog, model=variant)), dataset))
    for (domain, _), each in ((segment, each.some(_REQUESTS_FOR_CONTEXT)) for segment, each in cases.items()):
        number = training.items.domain_numbers[domain]
        predictions = [np.nan_to_num(replay.predict(each), nan=model.ratings.means[number]) for replay in replays]
        changes = (np.array([each.targets.ratings, *predictions[1:]]) - predictions[0]) / model.ratings.spreads[number]
        parts.append((changes.T, each.targets.users, each.weights))
    changes, users, case_weights = map(np.concatenate, zip(*parts, strict=True))
    errors, signals = changes[:, 0], changes[:, 1:]
    proven = [
        n
        for n in range(len(SIGNALS))
        if abs((gain := estimate(errors * signals[:, n], users, case_weights)).mean) > _PROOF * gain.error
    ]
    roots = np.sqrt(case_weights)
    fitted = np.linalg.lstsq(signals[:, proven] * roots[:, None], errors * roots)[0]
    return {SIGNALS[n]: float(weight) for n, weight in zip(proven, fitted, strict=True)}
