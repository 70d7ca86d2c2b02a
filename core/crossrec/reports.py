"""What a training run found out about its model. docs/training.md explains each field."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

Verdict = Literal["better", "level", "worse"]
GroupName = Literal["warm", "cold", "empty", "single", "basket"]

_OMITTED_IF_NONE = {"exclude_if": lambda value: value is None}  # pydantic reads this, and so does `as_json`


@dataclass(frozen=True)
class Interval:
    """A mean with its 95% interval, which is missing if there was only one user."""

    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class RankingFigures:
    hr: Interval
    ndcg: Interval
    mrr: Interval
    coverage: float  # the share of the domain's items that are in some list
    top_item_share: float | None = None  # the share of the lists that hold the most often listed item


@dataclass(frozen=True)
class RatingFigures:
    rmse: Interval
    mae: Interval


@dataclass(frozen=True, kw_only=True)
class Entry:
    """The figures of one group of users in one domain."""

    domain: str
    group: GroupName
    users: int
    cases: int
    versus_baseline: Verdict
    versus_single_domain: Verdict | None


@dataclass(frozen=True, kw_only=True)
class RankingEntry(Entry):
    model: RankingFigures
    popularity: RankingFigures
    live_bestsellers: RankingFigures | None = field(default=None, metadata=_OMITTED_IF_NONE)
    single_domain: RankingFigures | None = field(default=None, metadata=_OMITTED_IF_NONE)
    versus_live_bestsellers: Verdict | None = None
    blend: dict[str, list[float]] = field(default_factory=dict)
    reranked: bool = False


@dataclass(frozen=True, kw_only=True)
class RatingEntry(Entry):
    model: RatingFigures
    item_average: RatingFigures
    single_domain: RatingFigures | None = field(default=None, metadata=_OMITTED_IF_NONE)


@dataclass(frozen=True)
class HeldOut:
    """Which of a domain's events were set aside: two stretches of time, or else some at random."""

    method: Literal["time", "random"]
    tuned_from: str | None = None
    reported_from: str | None = None


@dataclass(frozen=True)
class CurvePoint:
    epoch: int
    quality: float


@dataclass(frozen=True)
class Report:
    events: int = 0
    users: int = 0
    items: dict[str, int] = field(default_factory=dict)
    held_out: dict[str, HeldOut] = field(default_factory=dict)
    ranking: list[RankingEntry] = field(default_factory=list)
    similar_items: list[RankingEntry] = field(default_factory=list)
    bought_together: list[RankingEntry] = field(default_factory=list)
    model_gains: dict[str, dict[str, float]] = field(default_factory=dict)
    ratings: list[RatingEntry] = field(default_factory=list)
    curve: list[CurvePoint] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: float = 0


def as_json(value: Any) -> Any:
    """Like `dataclasses.asdict`, but without the baselines that an entry does not have."""
    if is_dataclass(value):
        present = (each.name for each in fields(value) if not each.metadata or getattr(value, each.name) is not None)
        return {name: as_json(getattr(value, name)) for name in present}
    if isinstance(value, dict):
        return {key: as_json(entry) for key, entry in value.items()}
    return [as_json(entry) for entry in value] if isinstance(value, list) else value
