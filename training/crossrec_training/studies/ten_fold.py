"""ISGD-MF's protocol (its section 5.2): ten-fold cross-validation, with MSE and MAE (eq. 22 and 23)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossrec.arrays import Flags, Floats
from crossrec.data.dataset import Dataset
from crossrec.data.interactions import Interactions
from crossrec.errors import TrainingError
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.studies.preparation import describe, in_domains
from crossrec_training.studies.results import Findings, Row, Setup, Table, means

FOLDS = 10


@dataclass(frozen=True)
class Fold:
    dataset: Dataset
    train: Interactions  # the same users, without the held-out rows
    fitted: Flags  # the ratings among them
    held_out: Flags

    @classmethod
    def of(cls, dataset: Dataset, seed: int, number: int, *, validation: bool = False) -> Self:
        """With `validation`, that fold is not used at all, and the next one is held out in its place."""
        rated = ~np.isnan(dataset.interactions.ratings)
        if rated.sum() < 5 * FOLDS:
            raise TrainingError(f"cross-validation needs at least {5 * FOLDS} ratings, and there are {rated.sum()}")
        folds = np.full(len(rated), -1)
        folds[rated] = np.random.default_rng(seed).permutation(rated.sum()) % FOLDS
        held_out = folds == (number + validation) % FOLDS
        left = ~held_out & (folds != number)
        return cls(dataset, dataset.interactions.where(left), left & rated, held_out)

    def figures(self, predictions: Floats, rows: Flags) -> Row:
        """Predictions are clipped to the scale, as answers are. A fit that has diverged gets NaN."""
        index, histories = self.dataset.items, self.dataset.interactions
        scales = (self.dataset.scales.get(name) for name in index.domains)
        bounds = np.array([(scale.low, scale.high) if scale else (0, 0) for scale in scales])
        errors = predictions.clip(*bounds[index.domain_of(histories.items[rows])].T) - histories.ratings[rows]
        errors[np.isinf(predictions)] = np.nan
        return {"MSE": float(np.mean(errors**2)), "MAE": float(np.mean(np.abs(errors)))}

    def by_tables(self, trainer: IsgdTrainer, rows: Flags) -> Row:
        histories = self.dataset.interactions
        with np.errstate(all="ignore"):
            return self.figures(trainer.predict(histories.users[rows], histories.items[rows]), rows)

    def as_served(self, trainer: IsgdTrainer, rows: Flags) -> Row:
        asked = self.dataset.interactions.where(rows)
        return self.figures(trainer.export().predict(self.train, asked.starts, asked.items.astype(np.int64)), rows)


def ten_fold(setup: Setup) -> Findings:
    dataset, rows = in_domains(setup.dataset, setup.domains), []
    settings = replace(IsgdSettings(), **setup.options.pinned.get("isgd", {}))
    for number in setup.each(range(setup.folds), "fitting"):
        fold = Fold.of(dataset, setup.options.seed, number)
        trainer = IsgdTrainer(fold.train, setup.processes, dataset.items.starts, settings, setup.options.seed)
        list(trainer.epochs())
        for users, judge in (("as served", fold.as_served), ("as fitted", fold.by_tables)):
            rows.append({"users": users, **beside(judge(trainer, fold.held_out), judge(trainer, fold.fitted))})
    caption = (
        f"The mean of {setup.folds} of ten folds. Serving solves for each user anew; the paper uses the fitted rows."
    )
    return Findings([Table("ratings", caption, means(rows, "users"))], [describe(dataset)])


def beside(held_out: Row, training: Row) -> Row:
    return held_out | {f"training {name}": value for name, value in training.items()}
