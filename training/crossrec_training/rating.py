"""Tunes ISGD-MF on a validation split, and refits it on all the ratings."""

from dataclasses import dataclass, replace

import numpy as np

from crossrec.arrays import Floats
from crossrec.scoring.histories import Histories
from crossrec.scoring.ranker import Group
from crossrec.scoring.ratings import RatingModel
from crossrec_training.evaluation import predict_cases, rating_errors
from crossrec_training.isgd.fit import IsgdTrainer
from crossrec_training.isgd.settings import IsgdSettings
from crossrec_training.progress import Progress
from crossrec_training.run import Run
from crossrec_training.search import Axis, Trial, search
from crossrec_training.splits import Cases, Segment, Split, split_ratings
from crossrec_training.statistics import estimate

ISGD = "isgd"
_AXES = (
    Axis("penalty", 1.4, 0.01, 2),
    Axis("audience_penalty", 2, 0.2, 200),
    Axis("rate", 1.6, 0.01, 0.5),
    Axis("initial_spread", 3, 0.002, 0.2),
    Axis("item_bias_penalty", 1.7, 1, 50),
    Axis("item_prior_penalty", 3, 0.03, 100),
    Axis("user_prior_penalty", 3, 0.03, 100),
    Axis("slope_penalty", 3, 0.5, 300),
    Axis("user_penalty_growth", 0.25, 0, 1),
    Axis("item_penalty_growth", 0.25, 0, 1),
    Axis("fold_in_penalty", 1.4, 0.5, 5),
    Axis("user_bias_penalty", 1.7, 1, 50),
)
_TRIALS, _TIME_SHARE = 26, 0.3
_FEWEST_RATINGS = 50  # held out, for anything to be chosen on them


@dataclass(frozen=True)
class RatingCandidate:
    """Fitted without the held-out rows."""

    split: Split
    settings: IsgdSettings
    model: RatingModel


def tune_ratings(run: Run, progress: Progress) -> RatingCandidate:
    split = split_ratings(run.dataset, run.options.seed)
    cases = {segment: Cases.of(split, rows) for segment, rows in split.held_out.items()}
    start = run.starting_settings(ISGD, IsgdSettings())
    if sum(len(each.rows) for each in cases.values()) < _FEWEST_RATINGS:
        split = replace(split, train=run.dataset.histories, held_out={})
        return RatingCandidate(split, start, fit_ratings(run, split.train, start, progress))

    def attempt(settings: IsgdSettings, progress: Progress) -> Trial[IsgdSettings, RatingModel]:
        model = _with_transfer(fit_ratings(run, split.train, settings, progress), split, cases)
        # In units of each domain's scale, so that a 0–100 domain does not drown a 1–5 one.
        errors = [
            case_errors(model, split, segment, each) / model.spreads[segment.domain] for segment, each in cases.items()
        ]
        return Trial(settings, model, -float(np.mean(np.concatenate(errors) ** 2)))

    best = search(attempt, start, run.free_axes(ISGD, _AXES), run.budget(_TRIALS, _TIME_SHARE), progress)
    return RatingCandidate(split, best.settings, best.fitted)


def refit_ratings(run: Run, candidate: RatingCandidate, progress: Progress) -> RatingModel:
    model = fit_ratings(run, run.dataset.histories, candidate.settings, progress)
    return replace(model, transfer=candidate.model.transfer)


def fit_ratings(
    run: Run, histories: Histories, settings: IsgdSettings, progress: Progress, only: slice | None = None
) -> RatingModel:
    trainer = run.team.run(IsgdTrainer, histories, run.dataset.items.starts, settings, run.options.seed, only)
    for epoch in trainer.epochs():
        progress(epoch / settings.epochs)
    return trainer.export()


def case_errors(model: RatingModel, split: Split, segment: Segment, cases: Cases) -> Floats:
    predictions = predict_cases(model, cases, split.dataset.histories.items[cases.rows])
    return rating_errors(predictions, split.dataset, segment.domain, cases.rows)


def _with_transfer(model: RatingModel, split: Split, cases: dict[Segment, Cases]) -> RatingModel:
    """Fits, by least squares, how far a user's other domains can be trusted in each domain.

    Where no user is shared, that is not at all.
    """
    transfer, rows = np.zeros_like(model.transfer), split.dataset.histories
    for (domain, group), each in cases.items():
        if group == Group.COLD:
            items = rows.items[each.rows]
            average = model.means[domain] + model.spreads[domain] * model.biases[items]
            personal = predict_cases(model, each, items) - average
            gain = personal * (rows.ratings[each.rows] - average)
            if estimate(gain, each.owners).exceeds(0, errors=1):
                transfer[domain] = min(gain.sum() / (personal @ personal), 1)
    return replace(model, transfer=transfer)
