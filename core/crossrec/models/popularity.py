"""What all users' scores have in common."""

from dataclasses import dataclass

from crossrec.arrays import Floats, Ints
from crossrec.models.base import DenseModel
from crossrec.models.inputs import ModelInput


@dataclass(frozen=True)
class Popularity(DenseModel):
    """`likes` is log(1 + an item's likes), and `trend` is the log of how far its recent likes exceed their share."""

    signals = ("likes", "trend")
    personal = False
    # Beside the live counts, it would reveal the model's age, which is far less in serving than in tuning.
    informs_reranker = False

    starts: Ints
    table: Floats  # (items, signals)

    def queries(self, users: ModelInput, weights: Floats) -> Floats:
        return weights
