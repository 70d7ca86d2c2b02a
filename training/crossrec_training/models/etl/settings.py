from dataclasses import dataclass
from typing import Any, Literal

# The paper's Trans5, then Trans1 to Trans4 of its table 7.
Transform = Literal["orthogonal", "linear", "nonlinear", "linear_equivalent", "nonlinear_equivalent"]
Prior = Literal["gaussian", "laplace", "uniform", "mixture"]  # table 8


@dataclass(frozen=True)
class EtlSettings:
    """The defaults are the fast recipe. Those in relative units suit data of any size and density."""

    width: int = 128
    compact: bool = True  # one item table for input and output, a residual encoder and a linear decoder
    pooling: float = 0.5  # the summed inputs are divided by count^pooling
    input_damping: float = 0.2  # and each is weighed by its item's popularity^-input_damping
    dropout: float = 0.5
    transform: Transform = "orthogonal"
    prior: Prior = "gaussian"
    joint: bool = True  # whether all domains take the same users into a batch, which carrying codes needs

    # `ratings` is the squared error on observed ratings. The others fit the likes, against every other cell.
    loss: Literal["squared", "cross_entropy", "ratings"] = "squared"
    cross_weight: float = 0.1  # of reconstruction from the other domains' codes; 1 in eq. 7
    orthogonality_weight: float = 0.1  # λ in eq. 7, which also weighs the constraints in table 7
    prior_weight: float = 1.0  # η in eq. 10

    # For the squared loss:
    balance: float = 0.08  # the likes' total weight, as a share of the number of cells
    shrinkage: float = 0.45  # the penalty on the item tables, in units of `noise_level` squared
    state_penalty: float = 0.4  # on the decoder's state, relative to a like's weight
    kept_weight: float = 0.25  # of a like that dropout left in the input, where the model could simply copy it
    user_damping: float = 0.25
    item_damping: float = 0.15

    epochs: int = 20  # the length of the learning-rate schedule
    stop_after: int | None = None  # the best epoch, once validation has found it
    batch_size: int | None = None  # users; by default, enough that their likes cost as much as the item tables
    learning_rate: float = 0.02  # of the item tables
    layer_rate: float = 0.02  # that of the width × width layers, relative to it
    anneal: bool = True  # whether the rates fall to zero over the second half
    weight_decay: float = 0.0

    @property
    def carries(self) -> bool:
        """Whether a user's code in one domain is taught to tell of the others."""
        return self.joint and self.cross_weight > 0


PAPER_RECIPE = EtlSettings(
    width=200,
    compact=False,
    pooling=0.0,
    input_damping=0.0,
    loss="cross_entropy",
    cross_weight=1.0,
    orthogonality_weight=1.0,
    epochs=300,
    batch_size=256,
    learning_rate=0.001,
    layer_rate=1.0,
    anneal=False,
    weight_decay=0.001,
)

_UNJOINED = {"cross_weight": 0.0, "orthogonality_weight": 0.0}
ETL_VARIANTS: dict[str, dict[str, Any]] = {
    "etl": {},
    "etl-jrl": {"prior_weight": 0.0},
    "aae++": {**_UNJOINED},
    "aae": {**_UNJOINED, "joint": False},
    "cdae": {**_UNJOINED, "joint": False, "prior_weight": 0.0},
}
