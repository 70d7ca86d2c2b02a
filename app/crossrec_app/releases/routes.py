from typing import Annotated, Any

from fastapi import Path, Query, Request
from pydantic import BaseModel, Field

from crossrec.checkpoint.format import VERSION_PATTERN
from crossrec.fields import Id
from crossrec.results.schemas import Arm
from crossrec.schemas import Input, Job, Ranking, RecommendationRequest
from crossrec.storage import jobs, versions
from crossrec_app.recommendations import rankings
from crossrec_app.releases.views import ModelVersion, with_datetimes
from crossrec_app.service import Service, Variant
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("releases")

PathName = Annotated[str, Path(pattern=f"^{VERSION_PATTERN}$")]
_LISTED_JOBS = 50


class RollbackQuery(Input):
    version: Id | None = Field(None, description="The version that you expect to return to. Another is a 409.")


class Queued(BaseModel):
    job_id: str


class Jobs(BaseModel):
    jobs: list[Job]


class Models(BaseModel):
    models: list[ModelVersion]
    serving: str | None = Field(description="The version that this process serves.")
    previous: str | None = Field(description="The version that a rollback would return to.")
    load_error: str | None = Field(description="Why that is not the live one.")
    held: bool = Field(description="After a rollback, scheduled retrains stay inactive until a version is activated.")


@router.post("/admin/retrain", status_code=202)
async def retrain(request: Request) -> Queued:
    """Queues a training job. While one is queued, that one is returned."""
    return Queued(job_id=await backend(request).commit(jobs.enqueue_job))


@router.get("/admin/jobs", response_model=Jobs)
async def list_jobs(request: Request) -> dict[str, Any]:
    """The latest jobs, newest first."""
    return {"jobs": map(with_datetimes, await backend(request).query(jobs.latest_jobs, _LISTED_JOBS))}


@router.get("/admin/jobs/{job_id}", response_model=Job)
async def read_job(request: Request, job_id: PathName) -> dict[str, Any]:
    job = await backend(request).query(jobs.read_job, job_id)
    if job.model_version:
        # Whoever sees the job succeed gets its model from this process on their next request.
        await backend(request).write(lambda service: service.versions.follow())
    return with_datetimes(job)


@router.post("/admin/jobs/{job_id}/cancel", response_model=Job)
async def cancel_job(request: Request, job_id: PathName) -> dict[str, Any]:
    return with_datetimes(await backend(request).commit(jobs.cancel_job, job_id))


@router.get("/admin/models")
async def list_models(request: Request) -> Models:
    """Every kept version with its report, newest first."""
    return await backend(request).read(_models)


@router.get("/admin/models/{version}", response_model=ModelVersion)
async def read_model(request: Request, version: PathName) -> dict[str, Any]:
    return with_datetimes(await backend(request).query(versions.read_version, version))


@router.post("/admin/models/{version}/activate")
async def activate_model(request: Request, version: PathName) -> Models:
    """Makes a version live, if the store can read it. This overrides a refusal by the release gate."""
    await backend(request).write(lambda service: service.releases.activate(version))
    return await backend(request).write(_models_once_followed)


@router.post("/admin/models/{version}/recommendations", response_model=Ranking)
async def recommend_with_version(request: Request, version: PathName, body: RecommendationRequest) -> rankings.Answer:
    """What any kept version would recommend. It stays loaded for a few minutes, and the list is not recorded."""
    await backend(request).write(lambda service: service.other_versions.borrow(version))
    variant = Variant(None, Arm(name="trial", model_version=version))
    return await backend(request).score_user(rankings.recommend, body.user_id, body.history, body, variant)


@router.post("/admin/models/rollback")
async def roll_back(request: Request, query: Annotated[RollbackQuery, Query()]) -> Models:
    """Returns to the version that was live before."""
    await backend(request).write(lambda service: service.releases.roll_back(query.version))
    return await backend(request).write(_models_once_followed)


def _models_once_followed(service: Service) -> Models:
    service.versions.follow()
    return _models(service)


def _models(service: Service) -> Models:
    with service.database.read() as connection:
        listed = [ModelVersion(**with_datetimes(row)) for row in versions.read_versions(connection)]
        held, stack = versions.releases_held(connection), versions.live_and_previous(connection)
    previous = stack[1] if len(stack) > 1 else None
    return Models(
        models=listed, serving=service.live.version, previous=previous, load_error=service.versions.error, held=held
    )
