"""ISGD-MF as the search sees it."""

from collections.abc import Iterator
from dataclasses import replace

from crossrec_training.models.base import Axis, Epoch, FitInput, SearchSpace
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.settings import IsgdSettings

NAME = "isgd"
COST = 0.3  # of its search, relative to that of all the ranking models
# At a warm start. No earlier model has the users' rows, so those must be found again.
_FEWEST_WARM_EPOCHS, _WARM_RATE = 3, 0.3
SEARCH_SPACE = SearchSpace(
    IsgdSettings(),
    (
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
    ),
    trials=26,
)


def fit_isgd(data: FitInput, settings: IsgdSettings, only: slice | None = None) -> Iterator[Epoch]:
    warm = data.warm_start if (settings.solver, settings.model) == ("isgd", "symmetric") else None
    if warm:
        settings = replace(
            settings, epochs=warm.passes(settings.epochs, _FEWEST_WARM_EPOCHS), rate=_WARM_RATE * settings.rate
        )
    trainer = IsgdTrainer(data.histories.interactions, data.processes, data.starts, settings, data.seed, only)
    if warm:
        trainer.load(warm)
    return (Epoch(number, settings.epochs, trainer.export) for number in trainer.epochs())
