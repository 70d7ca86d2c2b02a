"""What a user can choose about a training run."""

from dataclasses import dataclass, field
from typing import Any, Literal

Device = Literal["auto", "cpu", "cuda"]
RankerChoice = Literal["blend", "etl"]
Recipe = Literal["fast", "paper"]

MODEL_OPTIONS = ("ranker", "recipe", "pinned")  # those that say which models are fitted, and how


@dataclass(frozen=True)
class Options:
    device: Device = "auto"
    seed: int = 0
    budget: float | None = None  # seconds after which the search tries nothing more; by default there is no limit
    ranker: RankerChoice = "blend"
    recipe: Recipe = "fast"
    pinned: dict[str, dict[str, Any]] = field(default_factory=dict)  # for `etl` and `isgd`: settings to keep as given
    retune: bool = False  # whether to tune even if an update of the live version would do
