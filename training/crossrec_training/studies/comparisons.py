"""The studies that put variants of ETL through its protocol."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from crossrec_training.models.als import AlsSettings
from crossrec_training.models.etl.settings import ETL_VARIANTS, EtlSettings, Prior, Transform
from crossrec_training.studies.leave_one_out import HEADLINE, NEGATIVES, Contender, compare
from crossrec_training.studies.preparation import describe, in_domains, shared_core
from crossrec_training.studies.results import Findings, Plot, Setup, Table

_WEIGHTS = (0.1, 0.5, 1.0, 2.0, 5.0, 10.0)  # the paper's choices for λ


def leave_one_out(setup: Setup) -> Findings:
    contenders = [Contender({"model": "as configured"}, setup.etl), Contender({"model": "popularity"}, None)]
    return _findings(setup, contenders, [])


def ablations(setup: Setup) -> Findings:
    contenders = [Contender({"model": name}, variant(setup, name)) for name in ETL_VARIANTS]
    contenders += [Contender({"model": "als"}, AlsSettings()), Contender({"model": "popularity"}, None)]
    return _findings(setup, contenders, _plots("model"))


def transforms(setup: Setup) -> Findings:
    contenders = [Contender({"transform": each}, replace(setup.etl, transform=each)) for each in get_args(Transform)]
    return _findings(setup, contenders, _plots("transform"))


def priors(setup: Setup) -> Findings:
    contenders = [Contender({"prior": each}, replace(setup.etl, prior=each)) for each in get_args(Prior)]
    return _findings(setup, contenders, _plots("prior"))


def dimensions(setup: Setup) -> Findings:
    contenders = [
        Contender({"model": name, "width": width}, replace(settings, width=width))
        for width in range(50, 301, 50)
        for name, settings in _compared_models(setup).items()
    ]
    return _findings(setup, contenders, _plots("width", "model"))


def sparsity(setup: Setup) -> Findings:
    contenders = [
        Contender({"model": name, "share": share}, settings, share)
        for share in (0.2, 0.4, 0.6, 0.8, 1.0)
        for name, settings in (_compared_models(setup) | {"popularity": None}).items()
    ]
    return _findings(setup, contenders, _plots("share", "model"))


def sensitivity(setup: Setup) -> Findings:
    contenders = [
        Contender({"lambda": each, "eta": eta}, replace(setup.etl, orthogonality_weight=each, prior_weight=eta))
        for eta in (1.0, 0.1, 10.0)
        for each in _WEIGHTS
    ]
    return _findings(setup, contenders, [Plot("lambda", HEADLINE, "eta", "domain", log_x=True)])


def variant(setup: Setup, name: str) -> EtlSettings:
    return replace(setup.etl, **ETL_VARIANTS[name])


def _compared_models(setup: Setup) -> dict[str, EtlSettings | AlsSettings]:
    return {"etl": setup.etl, "aae++": variant(setup, "aae++"), "als": AlsSettings()}


def _plots(x: str, series: str | None = None) -> list[Plot]:
    return [Plot(x, figure, series, "domain") for figure in ("HR@10", HEADLINE)]


def _findings(setup: Setup, contenders: Sequence[Contender], plots: Sequence[Plot]) -> Findings:
    core = shared_core(in_domains(setup.dataset, setup.domains))
    caption = (
        f"Leave one out against 99 negatives, with the {setup.options.recipe} recipe: the mean of {setup.seeds} seeds. "
        f"`validation` is {HEADLINE} on the other held-out item, and `p` is from a paired t-test of {HEADLINE} "
        "against the first contender under the same conditions."
    )
    notes = [describe(core)]
    if np.diff(core.items.starts).min() < 2 * NEGATIVES:
        notes.append("With so few items, a user's negatives may repeat, so do not compare these figures with others.")
    return Findings([Table("ranking", caption, compare(setup, core, contenders), plots)], notes)
