"""EASE (Steck, 2019): predicts each item from the user's others by ridge regression. It is strong on dense data.

It is solved for the most liked items only, and each keeps its largest weights, so it stays small in any catalog.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_matrix

from crossrec.models.neighbors import Neighbors
from crossrec_training.models.base import Axis, FitInput, ModelSpec, SearchSpace, in_one_go
from crossrec_training.models.likes import Likes
from crossrec_training.models.neighbors import as_neighbors

HEAD_ITEMS = 5_000  # the solve takes the cube of this


@dataclass(frozen=True)
class EaseSettings:
    penalty: float = 10.0  # in roots of an item's mean number of likes
    # The odds that an input is dropped (Steck, 2020). High ones suit a request that has only a few of a user's items.
    dropout_odds: float = 0.25
    count: int = 300  # weights that are kept for each item
    user_damping: float = 0.25
    target_damping: float = 0.15  # an item's weights are divided by this power of its likes
    sharpness: float = 1.35  # weights are raised to this power, since the many small ones are mostly noise


def fit_ease(data: FitInput, settings: EaseSettings) -> Neighbors:
    likes = Likes.of(data.histories.interactions, data.processes, data.starts)
    head = np.sort(np.argsort(-likes.per_item, kind="stable")[:HEAD_ITEMS])
    by_user, by_item = likes.damping(settings.user_damping, 0)
    matrix = likes.scaled(by_user, by_item)[:, head]
    gram = data.processes.all_reduce(torch.from_numpy((matrix.T @ matrix).toarray()).to(data.processes.device))
    diagonal = gram.diagonal()
    diagonal += settings.dropout_odds * diagonal + settings.penalty * diagonal.mean() ** 0.5
    weights = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    weights = (weights / -weights.diagonal()).fill_diagonal_(0)
    weights *= weights.new_tensor(np.maximum(likes.per_item[head], 1) ** -settings.target_damping)
    columns = weights.abs().topk(min(settings.count, len(head))).indices
    entries = (head.repeat(columns.shape[1]), head[columns.cpu().numpy().ravel()])
    kept = weights.gather(1, columns).cpu().numpy().ravel()
    kept = np.sign(kept) * np.abs(kept) ** settings.sharpness
    size = len(likes.per_item)
    return as_neighbors(csr_matrix((kept, entries), (size, size)), data.span.start)


EASE = ModelSpec(
    Neighbors,
    partial(in_one_go, fit_ease),
    lambda options, events: SearchSpace(
        EaseSettings(),
        [Axis("penalty", 2, 1, 500), Axis("sharpness", 1.2, 0.9, 2), Axis("target_damping", 0.15, 0, 0.45)],
        trials=7,
    ),
    cost=0.1,
    requires="density",
)
