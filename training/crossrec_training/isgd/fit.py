"""Trains ISGD-MF on the domains' rating matrices side by side (eq. 5), an epoch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec.scoring.histories import Histories
from crossrec.scoring.ratings import RatingModel, evidence
from crossrec_training.isgd.audiences import audience_vectors
from crossrec_training.isgd.cpu import CpuPass
from crossrec_training.isgd.prior import ImplicitPrior
from crossrec_training.sparse import Pattern


@dataclass(frozen=True)
class IsgdSettings:
    width: int = 64
    epochs: int = 20
    rate: float = 0.07  # at the start; it falls evenly to zero
    initial_spread: float = 0.03

    penalty: float = 0.12  # on the factors, for the mean rating
    user_penalty_growth: float = 0.25  # a user's total penalty grows as (their number of ratings)^this
    item_penalty_growth: float = 0.5
    user_bias_penalty: float = 5.0  # in total, for each user
    item_bias_penalty: float = 5.0
    offset_penalty: float = 12.0  # on a user's offset in each domain

    user_prior_penalty: float = 3.0  # on the SVD++ tables
    item_prior_penalty: float = 1.0
    prior_rounds: int = 2  # after each epoch; 0 turns the SVD++ term off

    # For the solve at request time, which also fits how far a user sides with well-rated items, with popular ones,
    # and with those of each audience.
    fold_in_penalty: float = 1.5  # on the factors, relative to that in training
    slope_penalty: float = 8.0
    audience_penalty: float = 4.0
    audience_width: int = 64


class IsgdTrainer:
    def __init__(
        self, histories: Histories, starts: Ints, settings: IsgdSettings, seed: int, device: torch.device
    ) -> None:
        self._settings, self._starts, self._seed = settings, starts, seed
        known = evidence(histories)
        rated = known.where(~np.isnan(known.ratings))
        self._domain_of = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
        users, items, domains = rated.users, rated.items, self._domain_of[rated.items]
        self._means, self._spreads = _moments(rated.ratings, domains, len(starts) - 1)
        self._pass = _make_pass(
            users, items, domains, (rated.ratings - self._means[domains]) / self._spreads[domains], seed, device
        )

        self._item_counts, user_counts = np.bincount(items, minlength=starts[-1]), np.diff(rated.starts)
        user_pulls, self._user_penalty = _total_penalties(user_counts, settings.penalty, settings.user_penalty_growth)
        item_pulls, _ = _total_penalties(self._item_counts, settings.penalty, settings.item_penalty_growth)
        generator, width = torch.Generator().manual_seed(seed), settings.width

        def initial(counts: Ints, extra_columns: int) -> Tensor:
            factors = settings.initial_spread * torch.randn(len(counts), width, generator=generator)
            return torch.nn.functional.pad(factors, (0, extra_columns)).to(device)

        def per_rating(pulls: Floats, bias_penalty: float, counts: Ints) -> Tensor:
            totals = np.column_stack(np.broadcast_arrays(pulls, bias_penalty, settings.offset_penalty))
            return torch.as_tensor(totals / np.maximum(counts, 1)[:, None], dtype=torch.float32, device=device)

        self._users, self._items = initial(user_counts, len(starts)), initial(self._item_counts, 1)
        self._penalties = [
            per_rating(user_pulls, settings.user_bias_penalty, user_counts),
            per_rating(item_pulls, settings.item_bias_penalty, self._item_counts),
        ]
        matrix = csr_matrix(
            (np.ones(len(known.items), bool), known.items, known.starts), shape=(len(known), starts[-1])
        )
        by_user, by_item = self._patterns = Pattern.of(matrix, device), Pattern.of(matrix.T.tocsr(), device)
        self._user_prior, self._item_prior = (
            ImplicitPrior(pattern, transposed, torch.as_tensor(pulls, device=device), penalty, width + 1)
            for pattern, transposed, pulls, penalty in (
                (by_user, by_item, user_pulls, settings.user_prior_penalty),
                (by_item, by_user, item_pulls, settings.item_prior_penalty),
            )
        )

    def epochs(self) -> Iterator[int]:
        settings = self._settings
        tables = [self._users, self._items, self._user_prior.priors, self._item_prior.priors, *self._penalties]
        for epoch in range(settings.epochs):
            self._pass(tables, settings.rate * (1 - epoch / settings.epochs))
            self._user_prior.follow(self._users[:, : settings.width + 1], settings.prior_rounds)
            self._item_prior.follow(self._items, settings.prior_rounds)
            yield epoch + 1

    def export(self) -> RatingModel:
        settings, width, domains = self._settings, self._settings.width, len(self._means)
        items = np.where(
            self._item_counts[:, None] > 0, self._items.cpu().numpy(), self._item_prior.priors.cpu().numpy()
        )
        counts = self._patterns[1].lengths.cpu().numpy()
        fame = np.log1p(counts) - np.average(np.log1p(counts), weights=counts)
        audiences = audience_vectors(*self._patterns, settings.audience_width, self._seed).cpu().numpy()
        blocks = [
            (items[:, :width], self._user_penalty * settings.fold_in_penalty),
            (np.ones((len(items), 1)), settings.user_bias_penalty),
            (np.eye(domains, dtype=np.float32)[self._domain_of], settings.offset_penalty),
            (np.column_stack([items[:, width], fame / 3]), settings.slope_penalty),
            (audiences, settings.audience_penalty),
        ]
        roots = np.concatenate([np.full(block.shape[1], penalty**0.5, np.float32) for block, penalty in blocks])
        features = np.hstack([block for block, _ in blocks], dtype=np.float32)
        return RatingModel(
            starts=self._starts,
            means=self._means,
            spreads=self._spreads,
            biases=items[:, width].copy(),
            features=features / roots,
            implicit=self._user_prior.table.cpu().numpy() * roots[: width + 1],
            penalty_growth=settings.user_penalty_growth,
            transfer=np.ones(domains, np.float32),
        )


def _make_pass(
    users: Ints, items: Ints, domains: Ints, ratings: Floats, seed: int, device: torch.device
) -> Callable[[list[Tensor], float], None]:
    if device.type == "cpu":
        return CpuPass(users, items, domains, ratings, seed)
    from crossrec_training.isgd.gpu import CudaPass

    return CudaPass(users, items, domains, ratings, seed, device)


def _moments(ratings: Floats, domains: Ints, count: int) -> tuple[Floats, Floats]:
    """Each domain's mean, or NaN if it has no ratings, and its standard deviation, or 1 if that would be 0."""
    sizes, exact = np.bincount(domains, minlength=count), ratings.astype(np.float64)
    with np.errstate(invalid="ignore"):
        means = np.bincount(domains, exact, count) / sizes
        variances = np.bincount(domains, exact * exact, count) / sizes - means**2
    return means.astype(np.float32), np.sqrt(np.where(variances > 1e-9, variances, 1)).astype(np.float32)


def _total_penalties(counts: Ints, mean_penalty: float, growth: float) -> tuple[Floats, float]:
    """unit · count^growth for each row that has ratings, and the unit that gives the mean rating `mean_penalty`."""
    shares = np.where(counts > 0, counts**growth, 0)
    unit = float(mean_penalty * counts.sum() / shares.sum())
    return (unit * shares).astype(np.float32), unit
