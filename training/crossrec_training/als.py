"""Fits ALS with the `implicit` library."""

from dataclasses import dataclass

import numpy as np

from crossrec.scoring.als import Als
from crossrec_training.likes import Likes, noise_level


@dataclass(frozen=True)
class AlsSettings:
    width: int = 256
    iterations: int = 8
    balance: float = 0.03  # the likes' total extra confidence, as a share of the number of cells
    shrinkage: float = 0.58  # the penalty, in units of `noise_level`
    user_damping: float = 0.25
    item_damping: float = 0.25


def fit_als(likes: Likes, settings: AlsSettings, seed: int) -> Als:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    by_user, by_item = likes.damping(settings.user_damping, settings.item_damping)
    by_item *= max(settings.balance / likes.density, 1)
    confidence = likes.scaled(by_user, by_item)
    confidence.data += 1
    penalty = settings.shrinkage * noise_level(confidence)
    width = min(settings.width, *confidence.shape)
    with threadpool_limits(1, "blas"):  # implicit runs its own threads
        model = AlternatingLeastSquares(width, penalty, iterations=settings.iterations, random_state=seed)
        model.fit(confidence, show_progress=False)
    factors = model.item_factors
    energies, axes = np.linalg.eigh((factors.T @ factors).astype(np.float64))
    # The penalty wipes out weak directions, and there is no use in storing and scanning those.
    kept = energies >= 1e-3 * energies.max()
    whitening = axes[:, kept] / np.sqrt(energies[kept] + penalty)
    return Als(likes.starts, factors @ whitening.astype(np.float32), by_item, settings.user_damping)
