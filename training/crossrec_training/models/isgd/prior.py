"""What the rows of a factor table are pulled toward. This is all that tells SVD, SVD++ and RMGM apart."""

import torch
from torch import Tensor

from crossrec_training.models.sparse import Pattern
from crossrec_training.runtime.processes import Processes


class Prior:
    """Zero, as in plain SVD."""

    def __init__(self, rows: Tensor, width: int) -> None:
        self.priors = rows.new_zeros(1, width).expand(len(rows), width)

    def follow(self, rows: Tensor, rounds: int) -> None:
        """Fits the priors to the rows, which are [factors, bias]."""

    def settled(self, rows: Tensor) -> Tensor:
        """The rows that predictions are made from."""
        return rows


class ImplicitPrior(Prior):
    """The SVD++ term: what the mere choice of items says about a user, and the choice of users about an item.

    Row r's prior is Σⱼ yⱼ / √count over its entries j in a pattern. Call that matrix N, so the priors are N Y.
    SVD++ writes a user as p + N y and penalises p. Here the user is one vector that is pulled toward N y, which
    is the same model. The step then never touches Y, and Y follows by a ridge regression between passes.
    """

    def __init__(
        self,
        patterns: tuple[Pattern, Pattern],
        spread_over: tuple[Processes, Processes],
        pulls: Tensor,
        penalty: float,
        width: int,
    ) -> None:
        """Takes the pattern and its transpose, and the processes over which its rows and its columns are spread.

        `pulls` (rows,) is how strongly each row is tied to its prior.
        """
        (self._pattern, self._transposed), (self._rows, self._columns), self._penalty = patterns, spread_over, penalty
        self._scales = self._columns.all_reduce(self._pattern.lengths.float()).clamp(min=1).rsqrt()[:, None]
        self._pulls = (pulls * self._rows.all_reduce((pulls > 0).sum()) / self._rows.all_reduce(pulls.sum()))[:, None]
        self._diagonal = self._rows.all_reduce(self._transposed.times(None, self._pulls * self._scales**2)) + penalty
        self.table = pulls.new_zeros(self._pattern.width, width)
        self.priors = pulls.new_zeros(len(pulls), width)

    def follow_table(self) -> None:
        """After Y was set from outside."""
        self.priors.copy_(self._columns.all_reduce(self._pattern.times(None, self.table)).mul_(self._scales))

    def follow(self, rows: Tensor, rounds: int) -> None:
        """Rounds of preconditioned conjugate gradients on Σ pull · ‖row − prior‖² + penalty · ‖Y‖², by column."""
        direction, previous = None, None
        for _ in range(rounds):
            errors = (rows - self.priors).mul_(self._pulls * self._scales)
            gradient = self._rows.all_reduce(self._transposed.times(None, errors)).sub_(self.table, alpha=self._penalty)
            steepest = gradient / self._diagonal
            progress = self._columns.all_reduce(gradient.mul_(steepest).sum(0)) + 1e-20
            direction = (
                steepest if direction is None or previous is None else steepest.addcmul_(direction, progress / previous)
            )
            image = self._columns.all_reduce(self._pattern.times(None, direction)).mul_(self._scales)
            curvature = self._rows.all_reduce((self._pulls * image.square()).sum(0))
            curvature += self._penalty * self._columns.all_reduce(direction.square().sum(0))
            step, previous = progress / (curvature + 1e-20), progress
            self.table.addcmul_(direction, step)
            self.priors.addcmul_(image, step)


class ClusterPrior(Prior):
    """One side of the rating-matrix generative model: a row's factors are a mixture of cluster centres.

    With the users' memberships P and centres A, and the items' Q and C, the factors' product is P (A Cᵀ) Qᵀ. The
    cluster-level rating pattern A Cᵀ is one for all domains, which so need no user in common. Memberships and
    centres follow the rows by EM on a Gaussian mixture.
    """

    def __init__(self, pulls: Tensor, processes: Processes, width: int, seed: int) -> None:
        self._weights, self._processes = (pulls / processes.all_reduce(pulls.sum()))[:, None], processes
        self._generator = torch.Generator().manual_seed(seed)
        self.memberships, self.centers = pulls.new_zeros(len(pulls), width), pulls.new_zeros(width, width)
        self.priors = pulls.new_zeros(len(pulls), width + 1)

    def follow(self, rows: Tensor, rounds: int) -> None:
        factors, total = rows[:, :-1], self._processes.all_reduce
        squares = factors.square().sum(1, keepdim=True)
        # Centres that have met would never part again without a nudge.
        spread = (total(self._weights.T @ squares) / len(self.centers)).sqrt()
        self.centers += 0.05 * spread * torch.randn(self.centers.shape, generator=self._generator).to(rows.device)
        for _ in range(rounds):
            distances = squares - 2 * factors @ self.centers.T + self.centers.square().sum(1)
            variance = total(self._weights.T @ distances.amin(1, keepdim=True)) / len(self.centers)
            self.memberships = (distances / (-2 * variance.clamp(min=1e-12))).softmax(1)
            shares = self.memberships * self._weights
            self.centers = total(shares.T @ factors) / (total(shares.sum(0))[:, None] + 1e-12)
        self.priors[:, :-1] = self.memberships @ self.centers

    def settled(self, rows: Tensor) -> Tensor:
        return torch.cat([self.priors[:, :-1], rows[:, len(self.centers) :]], dim=1)
