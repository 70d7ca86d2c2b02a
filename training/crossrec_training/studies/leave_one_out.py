"""ETL's protocol (its section 4.2.1): leave one out, against 99 sampled negatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import ttest_rel

from crossrec.arrays import Floats, Ints
from crossrec.dataset import Dataset
from crossrec.errors import TrainingError
from crossrec.scoring.als import Als
from crossrec.scoring.histories import Histories
from crossrec.scoring.members import Embedding
from crossrec.scoring.ranker import Blend, Group
from crossrec_training.als import AlsSettings, fit_als
from crossrec_training.etl.fit import EtlTrainer
from crossrec_training.etl.settings import EtlSettings
from crossrec_training.members import stop_early
from crossrec_training.plans import fit_popularity
from crossrec_training.progress import Progress
from crossrec_training.studies.results import Row, Setup
from crossrec_training.team import ALONE, Team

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
        return cls(core, seed, rows.where(kept), *lists)

    def places(self, model: Embedding, lists: Ints, mix: tuple[float, float]) -> list[Floats]:
        """For each domain, how many negatives beat each user's held-out item. A tie is settled by lot."""
        found, mixes = [], np.tile(np.array(mix, np.float32), (len(Group), 1))
        for domain, positions in enumerate(lists):
            blend = Blend(self.dataset.items.starts, domain, {"model": model}, None, {"model": mixes})
            likes = blend.likes(self.train)
            scores = blend.scores(blend.queries(likes, blend.groups(likes)), positions)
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
    holdout: Holdout, settings: EtlSettings, team: Team, on_best: Callable[[EtlTrainer], None] = lambda _: None
) -> Embedding:
    """The model of the epoch that is best on validation."""
    trainer, best = EtlTrainer(holdout.train, team, holdout.dataset.items.starts, settings, holdout.seed), -1.0

    def judge(model: Embedding) -> float:
        nonlocal best
        places = holdout.places(model, holdout.validation, _OWN_CODE)
        if (quality := float(np.mean([figures(each)[HEADLINE] for each in places]))) > best:
            best = quality
            on_best(trainer)
        return quality

    return stop_early(trainer, settings, judge, Progress(), patience=settings.epochs).fitted


def score(holdout: Holdout, model: Embedding) -> list[dict[str, float]]:
    """The test figures of each domain, and beside them the headline figure on validation."""
    mix = (1.0, 1.0) if isinstance(model, Als) else _OWN_CODE
    test, validation = (holdout.places(model, lists, mix) for lists in (holdout.test, holdout.validation))
    return [figures(a) | {"validation": figures(b)[HEADLINE]} for a, b in zip(test, validation, strict=True)]


def compare(setup: Setup, core: Dataset, contenders: Sequence[Contender]) -> list[Row]:
    """A row for each domain and contender, with the means over the seeds.

    `p` is from a t-test of NDCG@10, paired by seed, against the first contender that differs only in its first label.
    """
    scores: list[list[list[dict[str, float]]]] = [[] for _ in contenders]
    holdouts = lru_cache(maxsize=1)(partial(Holdout.of, core))
    for seed, n in setup.each(list(product(range(setup.seeds), range(len(contenders)))), "fitting"):
        holdout = holdouts(setup.options.seed + seed, contenders[n].share)
        scores[n].append(score(holdout, _fit(holdout, contenders[n].model, setup.team)))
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


def _fit(holdout: Holdout, model: EtlSettings | AlsSettings | None, team: Team) -> Embedding:
    starts = holdout.dataset.items.starts
    if isinstance(model, EtlSettings):
        return fit_etl(holdout, model, team)
    if isinstance(model, AlsSettings):
        return fit_als(holdout.train, team, starts, model, holdout.seed)
    return fit_popularity(holdout.train, ALONE, starts, None)
