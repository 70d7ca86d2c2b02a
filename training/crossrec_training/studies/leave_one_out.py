"""ETL's protocol (its section 4.2.1): leave one out, against 99 sampled negatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import ttest_rel

from crossrec.arrays import Floats, Ints
from crossrec.data.dataset import Dataset
from crossrec.data.histories import Histories
from crossrec.errors import TrainingError
from crossrec.models.als import Als
from crossrec.models.base import DenseModel
from crossrec.models.blend import Blend, UserGroup
from crossrec_training.models.als import AlsSettings, fit_als
from crossrec_training.models.base import Epoch
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import EtlSettings
from crossrec_training.models.popularity import PopularitySettings, fit_popularity
from crossrec_training.runtime.processes import ONE_PROCESS, Processes
from crossrec_training.studies.results import Row, Setup
from crossrec_training.tuning.early_stopping import EarlyStopping

NEGATIVES = 99
HEADLINE = "NDCG@10"
_OWN_CODE = (1.0, 0.0)  # the paper decodes a user's code in the same domain, and carries codes only in training


@dataclass(frozen=True)
class Holdout:
    """Each user gives up two random likes in each domain: one to choose the epoch on, and one to be scored on."""

    dataset: Dataset
    seed: int
    train: Histories
    validation: Ints  # (domains, users, 100) positions: the held-out item, and then the negatives
    test: Ints

    @classmethod
    def of(cls, core: Dataset, seed: int, share: float = 1) -> Self:
        """`share` thins the training rows out, and leaves the held-out ones as they are."""
        rng, rows, index = np.random.default_rng(seed), core.histories, core.items
        runs = rows.users.astype(np.int64) * len(index.domains) + index.domain_of(rows.items)
        shuffled, firsts = np.lexsort((rng.random(len(runs)), runs)), np.unique(runs, return_index=True)[1]
        held = np.stack([shuffled[firsts], shuffled[firsts + 1]])
        lists = np.empty((2, len(index.domains), len(rows), 1 + NEGATIVES), np.int64)
        for run, liked in enumerate(np.split(rows.items, firsts[1:])):
            user, domain = divmod(run, len(index.domains))
            span = index.span(domain)
            if (free := span.stop - span.start - len(liked)) < 1:
                raise TrainingError(f"a user likes all of {index.domains[domain]}, which leaves no negatives")
            for part in range(2):
                # The n-th item that the user has not liked. In a tiny catalog, negatives must repeat.
                draws = rng.choice(free, NEGATIVES, replace=free < NEGATIVES)
                negatives = draws + (liked - span.start - np.arange(len(liked))).searchsorted(draws, "right")
                lists[part, domain, user] = np.append(rows.items[held[part, run]] - span.start, negatives)
        kept = rng.random(len(runs)) < share
        kept[held] = False
        return cls(core, seed, core.histories.where(kept), *lists)

    def places(self, model: DenseModel, lists: Ints, weights: tuple[float, float]) -> list[Floats]:
        """For each domain, how many negatives beat each user's held-out item. A tie is settled by lot."""
        found, by_group = [], np.tile(np.array(weights, np.float32), (len(UserGroup), 1))
        for domain, positions in enumerate(lists):
            blend = Blend(self.dataset.items.starts, domain, {"model": model}, {"model": by_group})
            scores = blend.scores(blend.queries(blend.prepare(self.train)), positions)
            lots = np.random.default_rng(self.seed).random(scores.shape)
            beaten = (scores < scores[:, :1]) | ((scores == scores[:, :1]) & (lots < lots[:, :1]))
            found.append(NEGATIVES - beaten.sum(axis=1, dtype=np.float32))
        return found


def figures(places: Floats) -> dict[str, float]:
    gains = {"HR": np.ones_like(places), "NDCG": 1 / np.log2(places + 2), "MRR": 1 / (places + 1)}
    return {f"{name}@{k}": float(np.mean(gain * (places < k))) for k in (5, 10) for name, gain in gains.items()}


class Contender(NamedTuple):
    labels: Row
    model: EtlSettings | AlsSettings | None  # None is popularity
    share: float = 1  # of the training rows


def fit_etl(
    holdout: Holdout,
    settings: EtlSettings,
    processes: Processes,
    on_best: Callable[[EtlTrainer], None] = lambda _: None,
) -> DenseModel:
    """The model of the epoch that is best on validation."""
    trainer, best = (
        EtlTrainer(holdout.train.interactions, processes, holdout.dataset.items.starts, settings, holdout.seed),
        -1.0,
    )

    def judge(model: DenseModel) -> float:
        nonlocal best
        places = holdout.places(model, holdout.validation, _OWN_CODE)
        if (quality := float(np.mean([figures(each)[HEADLINE] for each in places]))) > best:
            best = quality
            on_best(trainer)
        return quality

    stopping = EarlyStopping(judge)
    for number in trainer.epochs():
        stopping(Epoch(number, settings.stop_after or settings.epochs, trainer.export))
    found: DenseModel = stopping.best_model
    return found


def score(holdout: Holdout, model: DenseModel) -> list[dict[str, float]]:
    """The test figures of each domain, and beside them the headline figure on validation."""
    weights = (1.0, 1.0) if isinstance(model, Als) else _OWN_CODE
    test, validation = (holdout.places(model, lists, weights) for lists in (holdout.test, holdout.validation))
    return [figures(a) | {"validation": figures(b)[HEADLINE]} for a, b in zip(test, validation, strict=True)]


def compare(setup: Setup, core: Dataset, contenders: Sequence[Contender]) -> list[Row]:
    """A row for each domain and contender, with the means over the seeds.

    `p` is from a t-test of NDCG@10, paired by seed, against the first contender that differs only in its first label.
    """
    scores: list[list[list[dict[str, float]]]] = [[] for _ in contenders]
    holdouts = lru_cache(maxsize=1)(partial(Holdout.of, core))
    for seed, n in setup.each(list(product(range(setup.seeds), range(len(contenders)))), "fitting"):
        holdout = holdouts(setup.options.seed + seed, contenders[n].share)
        scores[n].append(score(holdout, _fit(holdout, contenders[n].model, setup.processes)))
    rows = []
    for domain, name in enumerate(core.items.domains):
        references: dict[tuple[object, ...], Floats] = {}
        for contender, seeds in zip(contenders, scores, strict=True):
            ours = np.array([seed[domain][HEADLINE] for seed in seeds])
            theirs = references.setdefault(tuple(contender.labels.values())[1:], ours)
            means = {key: float(np.mean([seed[domain][key] for seed in seeds])) for key in seeds[0][domain]}
            p = float(ttest_rel(ours, theirs).pvalue) if np.ptp(ours - theirs) else None
            rows.append({"domain": name, **contender.labels, **means, "p": p})
    return rows


def _fit(holdout: Holdout, model: EtlSettings | AlsSettings | None, processes: Processes) -> DenseModel:
    starts = holdout.dataset.items.starts
    if isinstance(model, EtlSettings):
        return fit_etl(holdout, model, processes)
    if isinstance(model, AlsSettings):
        return fit_als(holdout.train.interactions, processes, starts, model, holdout.seed)
    return fit_popularity(holdout.train.interactions, ONE_PROCESS, starts, PopularitySettings())
