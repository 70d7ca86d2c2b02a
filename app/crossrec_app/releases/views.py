"""Jobs and model versions as the API and the CLI show them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Row

from crossrec import clock
from crossrec.reports import Report


class ModelVersion(BaseModel):
    version: str
    status: Literal["live", "inactive", "refused"]
    created_at: datetime
    snapshot_at: datetime = Field(description="When the last event that it was trained on arrived.")
    refusal: str | None = Field(description="Why the release gate kept it from going live.")
    settings: dict[str, Any]
    report: Report


def with_datetimes(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return {
        name: clock.to_datetime(value) if name.endswith("_at") and value is not None else value
        for name, value in row._asdict().items()
    }
