"""Trains the factor model on the domains' rating matrices side by side (eq. 5), an epoch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec.data.interactions import Interactions
from crossrec.models.isgd import RatingModel, evidence
from crossrec_training.models.base import WarmStart
from crossrec_training.models.isgd.audiences import audience_vectors
from crossrec_training.models.isgd.prior import ClusterPrior, ImplicitPrior, Prior
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.models.isgd.solvers import AlternatingDescent, ImplicitDescent
from crossrec_training.models.isgd.step import Tables
from crossrec_training.models.moments import medians, moments
from crossrec_training.models.sparse import Pattern
from crossrec_training.runtime.devices import Devices
from crossrec_training.runtime.processes import ONE_PROCESS, Processes


class IsgdTrainer:
    """Each process has the rows of its own users, and a copy of the items'."""

    def __init__(
        self,
        interactions: Interactions,
        processes: Processes,
        starts: Ints,
        settings: IsgdSettings,
        seed: int,
        only: slice | None = None,
    ) -> None:
        """With `only`, the events of all other items are left out."""
        processes = replace(processes, devices=Devices(processes.devices.numba, processes.devices.numba))
        self._settings, self._starts, self._seed, self._processes = settings, starts, seed, processes
        if only:
            interactions = interactions.where(interactions.within(only))
        known = evidence(interactions)
        rated = known.where(~np.isnan(known.ratings))
        self._chosen = csr_matrix(
            (np.ones(len(known.items), bool), known.items, known.starts), (len(known), starts[-1])
        )
        self._domain_of = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
        domains = self._domain_of[rated.items]
        self._centers, self._spreads = moments(rated.ratings, domains, len(starts) - 1, processes)
        if settings.center == "median":
            self._centers = medians(rated.ratings, domains, len(starts) - 1, processes)
        data = (rated, processes, self._domain_of, (rated.ratings - self._centers[domains]) / self._spreads[domains])
        self._solver = ImplicitDescent(*data, seed) if settings.solver == "isgd" else AlternatingDescent(*data)

        user_counts = np.diff(rated.starts)
        self._item_counts = processes.sum(np.bincount(rated.items, minlength=starts[-1])).astype(np.int64)
        user_pulls, self._user_penalty = _pulls(user_counts, processes, settings.penalty, settings.user_penalty_growth)
        item_pulls, _ = _pulls(self._item_counts, ONE_PROCESS, settings.penalty, settings.item_penalty_growth)
        width = settings.width

        def initial(counts: Ints, extra_columns: int, seed: int) -> Tensor:
            factors = torch.randn(len(counts), width, generator=torch.Generator().manual_seed(seed))
            return torch.nn.functional.pad(settings.initial_spread * factors, (0, extra_columns)).to(processes.device)

        def per_rating(pulls: Floats, bias_penalty: float, counts: Ints) -> Tensor:
            totals = np.column_stack(np.broadcast_arrays(pulls, bias_penalty, settings.offset_penalty))
            return torch.as_tensor(
                totals / np.maximum(counts, 1)[:, None], dtype=torch.float32, device=processes.device
            )

        self.user_prior, self.item_prior = self._make_priors(user_pulls, item_pulls)
        self._tables = Tables(
            initial(user_counts, len(starts), seed + processes.rank + 1),
            initial(self._item_counts, 1, seed),
            self.user_prior.priors,
            self.item_prior.priors,
            per_rating(user_pulls, settings.user_bias_penalty, user_counts),
            per_rating(item_pulls, settings.item_bias_penalty, self._item_counts),
        )

    def load(self, warm: WarmStart) -> None:
        """Takes an earlier `symmetric` model's item rows and SVD++ table. The users start from their priors."""
        earlier: RatingModel = warm.model
        settings, tables, width = self._settings, self._tables, self._settings.width
        assert isinstance(self.user_prior, ImplicitPrior)
        roots = np.sqrt([*[self._user_penalty * settings.fold_in_penalty] * width, settings.user_bias_penalty])
        warm.copy_rows(tables.items, earlier.features[:, :width] * np.float32(roots[0]), 0)
        warm.copy_rows(tables.items[:, width:], earlier.biases[:, None], 0)
        warm.copy_rows(self.user_prior.table, np.divide(earlier.implicit, roots, dtype=np.float32), 0)
        self.user_prior.follow_table()
        tables.users[:, : width + 1] = self.user_prior.priors
        self.item_prior.follow(tables.items, 2 * settings.prior_rounds)

    def epochs(self) -> Iterator[int]:
        for epoch in range(self._settings.epochs):
            self._run_epoch(epoch)
            yield epoch + 1

    def predict(self, users: Ints, items: Ints) -> Floats:
        """Eq. 14 as the paper has it, from the fitted rows of this process's users. Serving solves for them anew."""
        width, domains = self._settings.width, self._domain_of[items]
        user_rows = self.user_prior.settled(self._tables.users).cpu().numpy()[users]
        item_rows = self._item_rows()[items]
        terms = np.einsum("ij,ij->i", user_rows[:, :width], item_rows[:, :width]) + item_rows[:, width]
        terms += user_rows[:, width] + user_rows[np.arange(len(users)), width + 1 + domains]
        ratings: Floats = self._centers[domains] + self._spreads[domains] * terms
        return ratings

    def export(self) -> RatingModel:
        """Every process must call this."""
        settings, width, domains = self._settings, self._settings.width, len(self._centers)
        items, (counts, audiences) = self._item_rows(), self._describe_items()
        fame = np.log1p(counts) - np.average(np.log1p(counts), weights=counts)
        blocks = [
            (items[:, :width], self._user_penalty * settings.fold_in_penalty),
            (np.ones((len(items), 1)), settings.user_bias_penalty),
            (np.eye(domains, dtype=np.float32)[self._domain_of], settings.offset_penalty),
            (np.column_stack([items[:, width], fame / 3]), settings.slope_penalty),
            (audiences, settings.audience_penalty),
        ]
        roots = np.concatenate([np.full(block.shape[1], penalty**0.5, np.float32) for block, penalty in blocks])
        features = np.hstack([block for block, _ in blocks], dtype=np.float32)
        features /= roots
        implicit = self.user_prior.table.cpu().numpy() if isinstance(self.user_prior, ImplicitPrior) else items[:, :0]
        return RatingModel(
            starts=self._starts,
            means=self._centers,
            spreads=self._spreads,
            biases=items[:, width].copy(),
            features=features,
            implicit=implicit * roots[: implicit.shape[1]],
            penalty_growth=settings.user_penalty_growth,
            transfer=np.ones(domains, np.float32),
        )

    @cached_property
    def _patterns(self) -> tuple[Pattern, Pattern]:
        """Who chose what, by user and by item."""
        by_user, by_item = (
            Pattern.of(each.indptr, each.indices, each.shape[1], self._processes.device)
            for each in (self._chosen, self._chosen.T.tocsr())
        )
        return by_user, by_item

    def _make_priors(self, user_pulls: Floats, item_pulls: Floats) -> tuple[Prior, Prior]:
        settings, processes, width = self._settings, self._processes, self._settings.width
        users, items = (torch.as_tensor(pulls, device=processes.device) for pulls in (user_pulls, item_pulls))
        if settings.model == "rmgm":
            return ClusterPrior(users, processes, width, self._seed), ClusterPrior(
                items, ONE_PROCESS, width, self._seed + 1
            )
        if settings.model == "svd":
            return Prior(users, width + 1), Prior(items, width + 1)
        of_users = ImplicitPrior(
            self._patterns, (processes, ONE_PROCESS), users, settings.user_prior_penalty, width + 1
        )
        if settings.model == "svd++":
            return of_users, Prior(items, width + 1)
        of_items = ImplicitPrior(
            self._patterns[::-1], (ONE_PROCESS, processes), items, settings.item_prior_penalty, width + 1
        )
        return of_users, of_items

    def _run_epoch(self, epoch: int) -> None:
        settings, tables = self._settings, self._tables
        self._solver(tables, settings.rate * (1 - epoch / settings.epochs if settings.solver == "isgd" else 1))
        self.user_prior.follow(tables.users[:, : settings.width + 1], settings.prior_rounds)
        self.item_prior.follow(tables.items, settings.prior_rounds)

    def _item_rows(self) -> Floats:
        """An item with no ratings is its prior."""
        rows, priors = self.item_prior.settled(self._tables.items), self.item_prior.priors
        return np.where(self._item_counts[:, None] > 0, rows.cpu().numpy(), priors.cpu().numpy())

    def _describe_items(self) -> tuple[Floats, Floats]:
        """How many users chose each, and its audience."""
        counts = self._processes.all_reduce(self._patterns[1].lengths.float())
        audiences = audience_vectors(*self._patterns, self._processes, self._settings.audience_width, self._seed)
        return counts.cpu().numpy(), audiences.cpu().numpy()


def _pulls(counts: Ints, processes: Processes, mean_penalty: float, growth: float) -> tuple[Floats, float]:
    """unit · count^growth for each row that has ratings, and the unit that gives the mean rating `mean_penalty`."""
    shares = np.where(counts > 0, counts**growth, 0)
    unit = float(mean_penalty * processes.sum(float(counts.sum())) / processes.sum(shares.sum()))
    return (unit * shares).astype(np.float32), unit
