"""Trains ETL an epoch at a time. Progress, early stopping and cancelling belong to the caller's loop."""

import gc
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec.data.interactions import Interactions
from crossrec.errors import TrainingError
from crossrec.models.etl import Etl
from crossrec_training.models.base import WarmStart
from crossrec_training.models.etl.batches import deal, rows_by_domain
from crossrec_training.models.etl.network import Autoencoder, export, load, make_discriminator
from crossrec_training.models.etl.objective import Objective
from crossrec_training.models.etl.settings import EtlSettings
from crossrec_training.models.likes import Likes
from crossrec_training.models.moments import moments
from crossrec_training.runtime.cuda import Replay
from crossrec_training.runtime.processes import Processes

_FEWEST_BATCHES, _MOST_BATCHES = 5, 20  # in an epoch, unless there are very many users
_FEWEST_LIKES_IN_A_BATCH, _MOST_USERS_IN_A_BATCH = 5_000, 65_536
_SMALLEST_BATCH = 32  # users; if that does not fit on the device, the tables are to blame
_ROOM_TO_SPARE = 1.1  # in a padded batch, so that few later epochs need a new graph


class EtlTrainer:
    def __init__(
        self, interactions: Interactions, processes: Processes, starts: Ints, settings: EtlSettings, seed: int
    ) -> None:
        likes = Likes.of(interactions, processes, starts, with_rated=settings.loss == "ratings")
        self._settings, self._starts, self._processes = settings, starts, processes
        self._users, self._own_users = likes.users, likes.matrix.shape[0]
        by_size = min(likes.count / max(likes.matrix.shape[1], _FEWEST_LIKES_IN_A_BATCH), _MOST_BATCHES)
        default = min(self._users / max(by_size, _FEWEST_BATCHES), _MOST_USERS_IN_A_BATCH)
        self.batches = min(round(max(self._users / (settings.batch_size or default), 1)), self._users)

        like_weight = max(settings.balance / likes.density, 2)
        by_user, by_item = likes.damping(settings.user_damping, settings.item_damping)
        input_scales = likes.damping(0, settings.input_damping)[1]
        self._state_penalty, table_decay = settings.state_penalty * like_weight, settings.weight_decay
        if settings.loss == "ratings":
            self.rows = rows_by_domain(likes, _standard_ratings(interactions, likes))
        else:
            self.rows = rows_by_domain(likes, likes.scaled(by_user, like_weight * by_item).data)
        if settings.loss == "squared":
            # Near zero, the loss rewards the tables by the product of the input matrix and the matrix of τ.
            product = likes.scaled(
                np.sqrt(by_user * likes.per_user**-settings.pooling), np.sqrt(like_weight * by_item * input_scales)
            )
            table_decay += 2 * settings.shrinkage * likes.noise_level(product) ** 2 / self._users

        torch.manual_seed(seed)
        spans = [slice(*bounds) for bounds in pairwise(starts - starts[0])]
        self.domains = [Autoencoder(input_scales[span], settings).to(processes.device) for span in spans]
        self._critics = [make_discriminator(settings.width).to(processes.device) for _ in spans]
        torch.manual_seed(seed + processes.rank + 1)  # all processes have the same weights, and each its own dropout
        self._replayed = processes.device.type == "cuda" and processes.size == 1
        self._rates = torch.zeros(3, device=processes.device)
        self._optimizer = self._make_optimizer(table_decay)
        self._critic_optimizer = torch.optim.SGD([p for critic in self._critics for p in critic.parameters()], lr=1e-3)

        # What a recorded step reads: each domain's users, and how many entries it has room for.
        self._chosen, self._rooms = torch.empty(0), [0] * len(spans)
        self._replays: dict[bool, Replay] = defaultdict(Replay)

    def load(self, warm: WarmStart) -> None:
        """Takes an earlier model's weights, and makes a pass that moves none of them.

        That shows Adam each item's whole gradient. Its first steps would otherwise wear away the rare items' rows.
        """
        load(self.domains, self._starts, warm)
        self._run_epoch(torch.zeros(self.batches, 3, device=self._processes.device))

    def epochs(self) -> Iterator[int]:
        """Yields the number of finished epochs after each."""
        for epoch in range(self._settings.stop_after or self._settings.epochs):
            while not self._try_epoch(epoch):
                self._use_less_memory()
            yield epoch + 1

    def export(self) -> Etl:
        return export(self.domains, self._starts)

    @torch.no_grad()
    def codes(self) -> list[Tensor]:
        """For each domain, the (users, width) codes of this process's users."""
        batches = (rows.take(torch.arange(self._own_users, device=self._processes.device)) for rows in self.rows)
        return [
            domain.encode(batch.pattern, batch.weights) for domain, batch in zip(self.domains, batches, strict=True)
        ]

    def _try_epoch(self, epoch: int) -> bool:
        """False if it needs smaller batches."""
        try:
            self._run_epoch(self._schedule(epoch))
        except torch.OutOfMemoryError:
            if self._processes.size > 1 or self._users < 2 * self.batches * _SMALLEST_BATCH:
                raise
            return False
        return True

    def _use_less_memory(self) -> None:
        """Halves the batches, and gives up padding and graphs: a graph cannot use the memory that torch has cached."""
        self.batches *= 2
        self._replayed, self._rooms = False, [0] * len(self.rows)
        self._replays.clear()
        for optimizer in (self._optimizer, self._critic_optimizer):
            optimizer.zero_grad()
        # Adam builds a weight's state piece by piece, and would take a part of it for the whole.
        for weight in [weight for weight, state in self._optimizer.state.items() if "exp_avg_sq" not in state]:
            del self._optimizer.state[weight]
        gc.collect()  # a step that was cut short leaves its tensors in cycles

    def _run_epoch(self, schedule: Tensor) -> None:
        settings, device = self._settings, self._processes.device
        dealt = [deal(self._own_users, self.batches, device) for _ in range(1 if settings.joint else len(self.rows))]
        orders = torch.stack(dealt, dim=1).expand(-1, len(self.rows), -1)
        if self._replayed:
            self._make_room(orders)
        for n, (users, rates) in enumerate(zip(orders, schedule, strict=True)):
            self._rates.copy_(rates)
            train_critics = n % 3 == 0 and settings.prior_weight > 0
            if self._replayed:
                self._chosen.copy_(users)
                self._replays[train_critics](partial(self._step, self._chosen, train_critics))
            else:
                self._step(users, train_critics)

    def _make_room(self, orders: Tensor) -> None:
        """The one place in an epoch where the host waits for the device."""
        largest = [rows.pattern.lengths[orders[:, n]].sum(1).max() for n, rows in enumerate(self.rows)]
        needed = torch.stack(largest).tolist()
        if self._chosen.shape != orders.shape[1:] or np.greater(needed, self._rooms).any():
            self._chosen, self._rooms = orders[0].clone(), [int(_ROOM_TO_SPARE * each) + 1 for each in needed]
            self._replays.clear()

    def _schedule(self, epoch: int) -> Tensor:
        """(batches, 3) learning rates for the tables, the layers and the biases."""
        settings = self._settings
        many = 1 if settings.batch_size else math.sqrt(_FEWEST_BATCHES / max(self.batches, _FEWEST_BATCHES))
        left = 1 - (epoch + torch.arange(self.batches) / self.batches) / settings.epochs
        shares = (2 * left).clamp(max=1) if settings.anneal else torch.ones(self.batches)
        rates = many * settings.learning_rate * torch.tensor([1, settings.layer_rate, 1])
        return torch.outer(shares, rates).to(self._processes.device)

    def _make_optimizer(self, table_decay: float) -> torch.optim.Optimizer:
        tables = list(dict.fromkeys(table for d in self.domains for table in (d.inputs, d.table)))
        biases = [bias for d in self.domains for bias in d.biases]
        groups = [
            {"params": tables, "lr": self._rates[0], "weight_decay": table_decay},
            {"params": [layer for d in self.domains for layer in d.layers], "lr": self._rates[1]},
            {"params": biases, "lr": self._rates[2]},
        ]
        decay = self._settings.weight_decay
        return torch.optim.Adam(groups, weight_decay=decay, betas=(0.9, 0.99), fused=True, capturable=self._replayed)

    def _step(self, users: Tensor, train_critics: bool) -> None:
        batches = [rows.take(each, room) for rows, each, room in zip(self.rows, users, self._rooms, strict=True)]
        objective = Objective(self.domains, self._critics, batches, self._settings)
        self._descend(self._optimizer, objective.of_autoencoders(self._state_penalty))
        if train_critics:
            self._descend(self._critic_optimizer, objective.of_discriminators())

    def _descend(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        optimizer.zero_grad()
        (loss * (self.batches / self._users)).backward(inputs=parameters)
        for parameter in parameters:
            if parameter.grad is not None:
                self._processes.all_reduce(parameter.grad)
        optimizer.step()
        optimizer.zero_grad()


def _standard_ratings(interactions: Interactions, likes: Likes) -> Floats:
    """For each entry, its rating in standard deviations from its domain's mean, or NaN."""
    if not any(likes.processes.all_gather(not np.isnan(interactions.ratings).all())):
        raise TrainingError("ETL's loss `ratings` needs ratings, and there are none")
    ratings, items = interactions.ratings[likes.taken], interactions.items[likes.taken]
    domains, rated = likes.starts.searchsorted(items, "right") - 1, ~np.isnan(ratings)
    means, spreads = moments(ratings[rated], domains[rated], len(likes.starts) - 1, likes.processes)
    standard: Floats = (ratings - means[domains]) / spreads[domains]
    return standard
