"""The requests and answers about performance and experiments."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, field_validator, model_validator

from crossrec import limits
from crossrec.fields import Id, Name, Time
from crossrec.schemas import Input, PlacementControls, example

ExperimentName = Annotated[
    str, StringConstraints(max_length=limits.NAME_LENGTH, pattern=r"^\w[\w .-]*$", strip_whitespace=True, to_lower=True)
]
Metric = Literal["revenue", "purchases", "clicks"]
Finding = Literal["better", "worse", "undecided"]


class PerformanceQuery(Input):
    placement: Name | None = None
    since: Time | None = Field(None, alias="from", description="Lists from this day or time on. Days are in UTC.")
    until: Time | None = Field(None, alias="to", description="Up to and including this day, or before this time.")

    @field_validator("until", mode="before")
    @classmethod
    def _to_the_end_of_a_day(cls, value: object) -> object:
        day = (
            date.fromisoformat(value)
            if isinstance(value, str) and re.fullmatch(r"[12]\d{3}-\d\d-\d\d", value)
            else value
        )
        return day + timedelta(days=1) if type(day) is date else value

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        if self.since and self.until and self.since.timestamp() >= self.until.timestamp():
            raise ValueError("from must lie before to")
        return self


class Figures(BaseModel):
    name: str | None = Field(description="Of the placement, version or strategy, or the day.")
    lists: int = 0
    clicks: int = 0
    click_rate: float = Field(0, description="Clicks for each list.")
    purchases: int = 0
    revenue: float = Field(0, description="Price times quantity, less returns.")


class PlacementFigures(Figures):
    """Clicks and purchases count on the day of their list."""

    versions: list[Figures] = []
    strategies: list[Figures] = []
    days: list[Figures] = []


class Performance(BaseModel):
    placements: list[PlacementFigures]


class Arm(Input):
    """With only a name, it is the placement as it is, served by whichever version is live."""

    name: Name
    share: float = Field(1, ge=0.001, le=1_000, description="Of the users, in proportion to the other arms'.")
    model_version: Id | None = None
    controls: PlacementControls | None = Field(None, description="Each replaces the placement's.")
    bestsellers: bool = Field(False, description="The recent bestsellers for everyone: a hold-out.")
    external: bool = Field(False, description="An empty list, in whose place the shop shows its own.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.external + self.bestsellers + bool(self.model_version) > 1 or (self.external and self.controls):
            raise ValueError(
                "an arm has at most one of model_version, bestsellers and external, and external no controls"
            )
        return self


class ExperimentPlan(Input):
    model_config = example(
        name="home-holdout", placement="home", arms=[{"name": "bestsellers", "bestsellers": True}, {"name": "model"}]
    )
    name: ExperimentName
    placement: Name
    arms: list[Arm] = Field(
        min_length=2, max_length=limits.ARMS, fail_fast=True, description="The others are compared with the first."
    )
    interleave: bool = Field(False, description="Mix two arms in every list, and compare the clicks on their items.")
    metric: Literal["revenue", "purchases"] = Field(
        "revenue", description="What the verdict goes by. Where no purchase has a price, it is purchases."
    )

    @model_validator(mode="after")
    def _has_fitting_arms(self) -> Self:
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise ValueError("two arms have the same name")
        if self.interleave and (len(self.arms) > 2 or any(arm.external or arm.share != 1 for arm in self.arms)):
            raise ValueError("interleaving takes two arms, with no shares, and neither can be external")
        return self


class Experiment(ExperimentPlan):
    status: Literal["running", "stopped"]
    started_at: datetime
    stopped_at: datetime | None
    generated: bool = Field(False, description="Its figures are made up, as the demo's are.")


class Experiments(BaseModel):
    experiments: list[Experiment]


class Lift(BaseModel):
    """Over the first arm, for each user: 0.1 is a tenth more. The 95% interval holds however often it is looked at."""

    estimate: float
    low: float
    high: float


class ArmResult(BaseModel):
    name: str
    users: int
    buyers: int = 0
    purchases: int = Field(0, description="All of its users' since each one's first list, credited to a list or not.")
    revenue: float = 0
    clicks: int | None = Field(None, description="With interleaving, on the items that this arm put in.")
    lifts: dict[Metric, Lift] = Field({}, description="Empty for the first arm, and while there is too little data.")
    finding: Finding | None = None


class Result(BaseModel):
    metric: Metric
    arms: list[ArmResult]
    left_out: int = Field(description="Users who turned out to be in two arms when they signed in.")
    sizes_fit: bool = Field(description="False if the arms' sizes differ from their shares beyond chance.")
    verdict: str


class ExperimentReport(Experiment):
    result: Result
