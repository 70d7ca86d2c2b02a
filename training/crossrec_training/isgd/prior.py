"""The SVD++ term: what the mere choice of items says about a user, and the choice of users about an item."""

from torch import Tensor

from crossrec_training.sparse import Pattern


class ImplicitPrior:
    """Row r's prior is Σⱼ yⱼ / √count over its entries j in a pattern. Call that matrix N, so the priors are N Y.

    SVD++ writes a user as p + N y and penalises p. Here the user is one vector that is pulled toward N y, which
    is the same model. The step then never touches Y, and Y follows by a ridge regression between passes.
    """

    def __init__(self, pattern: Pattern, transposed: Pattern, pulls: Tensor, penalty: float, width: int) -> None:
        """`pulls` (rows,) is how strongly each row is tied to its prior."""
        self._pattern, self._transposed, self._penalty = pattern, transposed, penalty
        self._scales = pattern.lengths.clamp(min=1).float().rsqrt()[:, None]
        self._pulls = (pulls / pulls[pulls > 0].mean())[:, None]
        self._diagonal = transposed.times(None, self._pulls * self._scales**2) + penalty
        self.table = pulls.new_zeros(pattern.width, width)
        self.priors = pulls.new_zeros(len(pulls), width)

    def follow(self, rows: Tensor, rounds: int) -> None:
        """Rounds of preconditioned conjugate gradients on Σ pull · ‖row − prior‖² + penalty · ‖Y‖², by column."""
        direction, previous = None, None
        for _ in range(rounds):
            gradient = self._transposed.times(None, (rows - self.priors).mul_(self._pulls * self._scales))
            gradient.sub_(self.table, alpha=self._penalty)
            steepest = gradient / self._diagonal
            progress = (gradient * steepest).sum(0) + 1e-20
            direction = (
                steepest if direction is None or previous is None else steepest.addcmul_(direction, progress / previous)
            )
            image = self._pattern.times(None, direction).mul_(self._scales)
            curvature = (self._pulls * image.square()).sum(0) + self._penalty * direction.square().sum(0)
            step, previous = progress / (curvature + 1e-20), progress
            self.table.addcmul_(direction, step)
            self.priors.addcmul_(image, step)
