"""The live counts' entry in the registry. There is nothing to fit."""

from functools import partial

from crossrec.models.trends import LiveTrends
from crossrec_training.models.base import FitInput, ModelSpec, NoSettings, SearchSpace, in_one_go


def _fit(data: FitInput, settings: NoSettings) -> LiveTrends:
    return LiveTrends()


TRENDS = ModelSpec(
    LiveTrends,
    partial(in_one_go, _fit),
    lambda options, events: SearchSpace(NoSettings()),
    cost=0,
    requires="times",
    groups=(),
    feeds_reranker=True,
)
