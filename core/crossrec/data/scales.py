"""The range that a domain's ratings lie in."""

import re
from dataclasses import dataclass
from typing import Self

from crossrec import limits
from crossrec.errors import InvalidInputError

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


@dataclass(frozen=True)
class RatingScale:
    low: float
    high: float

    def __post_init__(self) -> None:
        if not -limits.RATING <= self.low < self.high <= limits.RATING:
            raise InvalidInputError(f"a scale runs from a lower rating to a higher one, within ±{limits.RATING:,.0f}")

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(rf"\s*({_NUMBER})\s*(?:-|–|\.\.)\s*({_NUMBER})\s*", text)
        if not match:
            raise InvalidInputError(f"{text!r} is not a rating scale; write it like 1-5")
        return cls(float(match[1]), float(match[2]))

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def __contains__(self, rating: float) -> bool:
        return self.low <= rating <= self.high

    def __str__(self) -> str:
        return f"{self.low:.15g}-{self.high:.15g}"


THUMBS = RatingScale(0, 1)
_USUAL = (THUMBS, RatingScale(1, 5), RatingScale(0, 5), RatingScale(0, 10), RatingScale(0, 100))


def infer_scale(lowest: float, highest: float) -> RatingScale:
    """The smallest usual scale that holds both ratings, or else the widest, for the caller to check them against."""
    return next((scale for scale in _USUAL if lowest in scale and highest in scale), _USUAL[-1])


def off_scale(rating: float | str, domain: str, scale: RatingScale) -> str:
    return (
        f"the rating {rating} is outside the scale {scale} of domain {domain!r}; "
        "to change the scale, use PUT /v1/admin/domains or `crossrec import events --scale`"
    )
