"""Learns a domain's re-rankers from held-out stretches, with signals from models that have not seen those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from crossrec.arrays import Flags, Floats
from crossrec.models.base import RankingModel
from crossrec.models.blend import UserGroup
from crossrec.models.model import Model
from crossrec.models.reranker import Reranker
from crossrec.threads import CORES, in_parallel
from crossrec_training.evaluation.cases import MANY_REPEATS, Cases
from crossrec_training.evaluation.replay import Replay
from crossrec_training.evaluation.splits import Split
from crossrec_training.models.registry import spec_of
from crossrec_training.models.reranker import Examples, fit_reranker
from crossrec_training.run import Run
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.lessons import MADE_COLD, Lesson, collect
from crossrec_training.tuning.plans import BlendPlan, RankingPlan
from crossrec_training.tuning.samples import gains

_TUNING, _REPORT = 0, 1  # places in the pairs of `Timed`
_FEWEST_REQUESTS = 300
_FEWEST_IN_A_GROUP = 30
_STEPS = 300  # of the live counts, which it must see nearly as fresh as they are in serving
_HELD_OUT = 0.2  # the share of the users who decide when to stop, and whether the re-ranker beats the blend
_PROOF = -0.5  # standard errors. The blend was tuned on those users too, which flatters it by about that much
_KEPT_REQUESTS = 24_000  # in all domains, for the last fit
_AT_ONCE = min(CORES, 2)  # one alone leaves cores idle, and each holds its examples in memory


class _Task(NamedTuple):
    """One of a domain's two re-rankers."""

    domain: str
    baskets: bool

    @property
    def field(self) -> str:
        """Its name in a `BlendPlan`."""
        return "basket_reranker" if self.baskets else "reranker"


@dataclass
class RerankerTuning:
    run: Run
    split: Split
    _kept: dict[_Task, Examples] = field(default_factory=dict)

    def add_to(
        self,
        plan: RankingPlan,
        feeders: Mapping[str, list[str]],
        models: dict[str, RankingModel],
        progress: Progress,
        *,
        with_baskets: bool = True,
    ) -> RankingPlan:
        """With the re-rankers that beat their blends in the tuning stretch.

        `feeders` names, for each domain, the models that its re-rankers should get beside those of its blend.
        """
        fed, tasks = {}, []
        for domain, timed in self.split.timed.items():
            if (
                domain in plan.blends
                and feeders.get(domain)
                and len(timed.visits[_TUNING].histories) >= _FEWEST_REQUESTS
            ):
                shapes = {name: (len(UserGroup), len(spec_of(name).scorer.signals)) for name in feeders[domain]}
                silent = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
                fed[domain] = replace(plan.blends[domain], weights=silent | plan.blends[domain].weights)
                tasks += [_Task(domain, False)]
                tasks += [_Task(domain, True)] * (with_baskets and len(timed.carts[_TUNING]) >= _FEWEST_REQUESTS)
        training = self.split.training
        model = training.model(replace(plan, blends=fed).fit(self.run, training, Progress(), models))
        learned = _for_each(tasks, lambda task: self._learn(model, task), progress)
        return _with_rerankers(plan, fed, learned)

    def refit(self, plan: RankingPlan, model: Model) -> RankingPlan:
        """Once the report is made, its stretch is learned from too. `model` is the plan, as fitted for the report."""

        def learn_again(task: _Task) -> Reranker | None:
            if not len(cases := self._cases(task, _REPORT)):
                return None
            examples = self._kept.pop(task).joined(self._collect(model, task, cases).examples)
            old = getattr(plan.blends[task.domain], task.field)
            return fit_reranker(examples, old.groups, old.knows_repeats, self.run.options.seed)

        return _with_rerankers(plan, plan.blends, _for_each(sorted(self._kept), learn_again, Progress()))

    def _learn(self, model: Model, task: _Task) -> Reranker | None:
        """None if it does not beat the blend on users that it was not fitted on."""
        cases = self._cases(task, _TUNING)
        if not 0 < self._held_out(cases).mean() < 0.5:
            return None
        lesson, requests = self._collect(model, task, cases), cases.targets.requests
        examples, groups = lesson.examples, self._groups(task, cases)
        reranker = fit_reranker(examples, groups, self._repeats(task), self.run.options.seed)

        tested = examples.held_out[requests]
        own_requests, is_target = requests[tested], lesson.is_target[tested]

        def quality(scores: Floats) -> Floats:
            scores = np.where(lesson.in_pool[own_requests], scores, -np.inf)
            own = np.where(is_target, scores, -np.inf).max(axis=1, keepdims=True)
            places = (scores > own).sum(axis=1) + ((scores == own).sum(axis=1) - 1) / 2
            return np.where(np.isfinite(own[:, 0]), gains(places), 0)

        held_out, places = np.unique(own_requests, return_inverse=True)
        learned = reranker.scores(examples.signals[held_out].astype(np.float32))
        gain = quality(learned[places]) - quality(lesson.first_scores[own_requests])
        if not cases.where(tested).mean(gain).exceeds(0, _PROOF):
            return None
        latest = np.argsort(cases.request_times, kind="stable")[-_KEPT_REQUESTS // len(self.split.timed) :]
        self._kept[task] = self.run.set_aside(examples.take(latest))
        return reranker

    def _collect(self, model: Model, task: _Task, cases: Cases) -> Lesson:
        replay = Replay(self.split.timeline([cases], _STEPS), model)
        rng, repeats = np.random.default_rng(self.run.options.seed), self._repeats(task)
        lesson = collect(replay, task.domain, cases, self._held_out(cases), rng, repeats=repeats, baskets=task.baskets)
        self.run.make_room()
        return lesson

    def _cases(self, task: _Task, stretch: int) -> Cases:
        timed = self.split.timed[task.domain]
        return (timed.carts if task.baskets else timed.visits)[stretch]

    def _repeats(self, task: _Task) -> bool:
        return self.split.timed[task.domain].repeat_share >= MANY_REPEATS and not task.baskets

    def _held_out(self, cases: Cases) -> Flags:
        """For each request. A user is held out in both stretches or in neither."""
        users = cases.targets.users[cases.targets.requests.searchsorted(np.arange(len(cases.histories)))]
        held_out: Flags = np.random.default_rng([self.run.options.seed, 1]).random(users.max() + 1)[users] < _HELD_OUT
        return held_out

    def _groups(self, task: _Task, cases: Cases) -> Flags:
        """The groups that there were enough requests of."""
        likes = cases.histories.interactions.likes
        inside = likes.within(self.run.dataset.items.span_of(task.domain))
        here, elsewhere = likes.where(inside).lengths > 0, likes.where(~inside).lengths > 0
        counts = np.zeros(len(UserGroup))
        counts[UserGroup.BASKET if task.baskets else UserGroup.WARM] = here.sum()
        if not task.baskets:
            counts[UserGroup.COLD] = (elsewhere * np.where(here, MADE_COLD, 1)).sum()
            counts[UserGroup.EMPTY] = np.inf  # some requests are made anonymous
        enough: Flags = counts >= _FEWEST_IN_A_GROUP
        return enough


def _for_each(
    tasks: list[_Task], learn: Callable[[_Task], Reranker | None], progress: Progress
) -> dict[_Task, Reranker]:
    """With one of torch's threads for each, since its steps are too small to share out."""
    learned, threads = dict[_Task, Reranker](), torch.get_num_threads()
    progress(0)
    torch.set_num_threads(1)
    try:
        for n, reranker in enumerate(in_parallel(learn, tasks, _AT_ONCE)):
            progress((n + 1) / len(tasks))
            learned |= {tasks[n]: reranker} if reranker else {}
    finally:
        torch.set_num_threads(threads)
    return learned


def _with_rerankers(plan: RankingPlan, fed: Mapping[str, BlendPlan], learned: Mapping[_Task, Reranker]) -> RankingPlan:
    """A domain that has learned one takes its blend from `fed`, which has all the models that give it signals."""
    blends = plan.blends | {task.domain: fed[task.domain] for task in learned}
    for task, reranker in learned.items():
        change: dict[str, Any] = {task.field: reranker}
        blends[task.domain] = replace(blends[task.domain], **change)
    return replace(plan, blends=blends)
