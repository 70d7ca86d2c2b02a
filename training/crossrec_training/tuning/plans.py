"""A plan is every choice that tuning made. Fitted on any training set, it gives a model."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from crossrec.arrays import Floats
from crossrec.checkpoint.contents import Checkpoint
from crossrec.models.base import RankingModel
from crossrec.models.isgd import RatingModel
from crossrec.models.model import Model
from crossrec.models.ranker import Ranker
from crossrec.models.rating_context import SIGNALS
from crossrec.models.reranker import Reranker
from crossrec_training.models.base import WarmStart
from crossrec_training.models.isgd import spec as isgd
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.models.rating_context import fit_rating_context
from crossrec_training.models.registry import single_domain_name, spec_of, split_name
from crossrec_training.models.scan import index_blend
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.run import Run
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.samples import blank_blend


@dataclass(frozen=True)
class BlendPlan:
    weights: dict[str, Floats]  # for each model, (user groups, its signals)
    half_life: float | None = None
    reranker: Reranker | None = None
    basket_reranker: Reranker | None = None


@dataclass(frozen=True)
class RankingPlan:
    blends: dict[str, BlendPlan]  # a domain with none gets the popular items
    settings: dict[str, Any]  # of each model

    @classmethod
    def of(cls, checkpoint: Checkpoint, run: Run) -> Self:
        """The plan that a stored version was made by."""
        stored, blends, settings = checkpoint.provenance.settings, {}, {}
        for domain, ranker in checkpoint.model.rankers.items():
            weights = {}
            for label, rows in ranker.blend.weights.items():
                registered, only = split_name(label)
                name = single_domain_name(registered, domain) if only else registered
                default = spec_of(name).search_space(run.options, run.events).start
                weights[name], settings[name] = rows, replace(default, **stored.get(name, stored.get(registered, {})))
            blends[domain] = BlendPlan(weights, ranker.blend.half_life, ranker.reranker, ranker.basket_reranker)
        return cls(blends, settings)

    def fit(
        self,
        run: Run,
        training: TrainingSet,
        progress: Progress,
        fitted: dict[str, RankingModel] | None = None,
        warm_starts: dict[str, WarmStart] | None = None,
    ) -> dict[str, Ranker]:
        """`fitted` has models that need not be fitted again, and is given those that are fitted now.

        Each of `warm_starts` is taken out as it is used.
        """
        domains = [name for name in training.items.domains if training.likes[training.items.span_of(name)].any()]
        blends, models = (
            {name: self.blends[name] for name in domains if name in self.blends},
            {} if fitted is None else fitted,
        )
        missing = list(dict.fromkeys(name for each in blends.values() for name in each.weights if name not in models))
        for n, name in enumerate(missing):
            part, starts = progress.part(n / len(missing), (n + 1) / len(missing)), training.bounds(split_name(name)[1])
            warm_start = warm_starts.pop(name, None) if warm_starts else None
            models[name] = run.set_aside(
                run.fit(spec_of(name).fit, training, starts, self.settings[name], part.of_epoch, warm_start)
            )
        rankers = {}
        for domain, plan in blends.items():
            own = {name: models[name] for name in plan.weights}
            blend = replace(blank_blend(training, domain), models=own, weights=plan.weights, half_life=plan.half_life)
            rankers[domain] = replace(
                index_blend(blend, training.histories), reranker=plan.reranker, basket_reranker=plan.basket_reranker
            )
        return rankers


@dataclass(frozen=True)
class RatingPlan:
    settings: IsgdSettings
    transfer: dict[str, float]  # how far a user's other domains count in each one; 1 if it is not listed
    context: dict[str, float] = field(default_factory=dict)  # the weights of the signals that correct a rating

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self | None:
        """The plan that a stored version was made by, if it has a rating model."""
        model, stored = checkpoint.model, checkpoint.provenance.settings.get(isgd.NAME, {})
        if model.ratings is None:
            return None
        transfer = dict(zip(model.items.domains, model.ratings.transfer.tolist(), strict=True))
        context = model.rating_context.weights.tolist() if model.rating_context else []
        return cls(IsgdSettings(**stored), transfer, dict(zip(SIGNALS, context, strict=False)))

    def fit(
        self, run: Run, training: TrainingSet, progress: Progress, only: str = "", warm_start: WarmStart | None = None
    ) -> Model:
        """A model with no rankers. With `only`, the other domains' events are left out."""
        fit = partial(isgd.fit_isgd, only=training.items.span_of(only) if only else None)
        fitted = run.fit(fit, training, training.items.starts, self.settings, progress.of_epoch, warm_start)
        return self.applied_to(fitted, training)

    def applied_to(self, fitted: RatingModel, training: TrainingSet) -> Model:
        transfer = np.array([self.transfer.get(name, 1) for name in training.items.domains], np.float32)
        context = fit_rating_context(fitted, training, self.context) if self.context else None
        return replace(training.model(), ratings=replace(fitted, transfer=transfer), rating_context=context)
