from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class IsgdSettings:
    # What rows are pulled toward: zero; the SVD++ term, for users; that term for items too; or their clusters.
    model: Literal["svd", "svd++", "symmetric", "rmgm"] = "symmetric"
    solver: Literal["isgd", "gd"] = "isgd"
    center: Literal["mean", "median"] = "mean"  # μ in eq. 14
    width: int = 64  # K; for `rmgm`, also the number of user clusters and of item clusters
    epochs: int = 20
    rate: float = 0.07  # ISGD's falls evenly from this to zero, and GD's stays
    initial_spread: float = 0.03

    penalty: float = 0.12  # λ: on the factors, for the mean rating
    user_penalty_growth: float = 0.25  # a user's total penalty grows as (their number of ratings)^this
    item_penalty_growth: float = 0.5
    user_bias_penalty: float = 5.0  # in total, for each user
    item_bias_penalty: float = 5.0
    offset_penalty: float = 12.0  # on a user's offset in each domain

    user_prior_penalty: float = 3.0  # on the SVD++ tables
    item_prior_penalty: float = 1.0
    prior_rounds: int = 2  # of fitting those tables, or the clusters, after each epoch

    # For the solve at request time, which also fits how far a user sides with well-rated items, with popular ones,
    # and with those of each audience.
    fold_in_penalty: float = 1.5  # on the factors, relative to that in training
    slope_penalty: float = 8.0
    audience_penalty: float = 4.0
    audience_width: int = 64


ISGD_VARIANTS: dict[str, dict[str, Any]] = {
    "svd": {"model": "svd"},
    "svd++": {"model": "svd++"},
    "rmgm": {"model": "rmgm"},
    "gd": {"solver": "gd", "rate": 50.0, "epochs": 200},
}
