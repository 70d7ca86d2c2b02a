"""ETL's entry in the registry."""

import math
from collections.abc import Iterator
from dataclasses import replace

from crossrec.models.etl import Etl
from crossrec_training.models.base import Axis, Epoch, FitInput, ModelSpec, SearchSpace
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.options import Options

_EVENTS_FOR_ALL_EPOCHS, _FEWEST_EPOCHS = 1_000_000, 8
_WARM_RATE = 0.2  # the share of the learning rate with which a warm start goes on
_AXES = (
    Axis("shrinkage", 1.4, 0.02, 3),
    Axis("cross_weight", 3, 0.03, 3),
    Axis("balance", 2.5, 0.005, 1.5),
    Axis("item_damping", 0.2, -0.1, 0.7),
)


def _search_space(options: Options, events: int) -> SearchSpace[EtlSettings]:
    if options.recipe == "paper":
        return SearchSpace(PAPER_RECIPE)
    # The more events there are, the less noisy each step is, and the fewer are needed.
    epochs = round(EtlSettings.epochs * min(math.sqrt(_EVENTS_FOR_ALL_EPOCHS / events), 1))
    return SearchSpace(
        EtlSettings(epochs=max(epochs, _FEWEST_EPOCHS)), _AXES, trials=8 if options.ranker == "blend" else 12
    )


def _fit(data: FitInput, settings: EtlSettings) -> Iterator[Epoch]:
    if warm := data.warm_start:
        epochs, rate = warm.passes(settings.stop_after or settings.epochs), _WARM_RATE * settings.learning_rate
        settings = replace(settings, epochs=epochs, stop_after=None, learning_rate=rate)
    trainer = EtlTrainer(data.histories.interactions, data.processes, data.starts, settings, data.seed)
    if warm:
        trainer.load(warm)
    return (Epoch(number, settings.stop_after or settings.epochs, trainer.export) for number in trainer.epochs())


ETL = ModelSpec(
    Etl,
    _fit,
    _search_space,
    cost=0.56,
    starts_warm="on_large_logs",
    stopping_after=lambda settings, epoch: replace(settings, stop_after=epoch),
    crosses_domains=lambda settings: settings.carries,
)
