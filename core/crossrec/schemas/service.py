"""Training jobs, and errors."""

from datetime import datetime
from typing import Literal

from pydantic import (
    BaseModel,
)


class Job(BaseModel):
    job_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    phase: str | None
    scheduled: bool
    attempts: int
    created_at: datetime
    finished_at: datetime | None
    model_version: str | None
    error: str | None


class FieldError(BaseModel):
    field: str
    cause: str


class Problem(BaseModel):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []
