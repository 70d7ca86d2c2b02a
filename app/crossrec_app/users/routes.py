from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from crossrec import limits
from crossrec.fields import FieldName, Id
from crossrec.schemas import Input, Merge, Merged
from crossrec.storage import erasures, users
from crossrec_app.users.profiles import History, SampleUsers, read_latest, sample_users
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("users")


class UserQuery(Input):
    user_id: Id


class HistoryQuery(UserQuery):
    k: int = Field(10, ge=1, le=limits.K, description="Events in each domain.")
    attributes: list[FieldName] = Field([], max_length=limits.ATTRIBUTES, description="Those to return with each item.")


@router.get("/history")
async def read_history(request: Request, query: Annotated[HistoryQuery, Query()]) -> History:
    """A user's latest events in each domain, with the items' titles."""
    return await backend(request).read_user(read_latest, query.user_id, query.k, query.attributes)


@router.get("/admin/sample-users")
async def list_sample_users(request: Request) -> SampleUsers:
    """A few users to try recommendations on, of different domains."""
    return await backend(request).query(sample_users)


@router.post("/users/merge")
async def merge_users(request: Request, merge: Merge) -> Merged:
    """Moves a guest's events to an account. From then on, the guest's id stands for the account."""
    await backend(request).write(lambda service: service.recorder.flush())  # so that the guest's arm is known
    return Merged(moved=await backend(request).commit(users.merge_users, merge.guest_id, merge.user_id))


@router.delete("/admin/users", status_code=204)
async def erase_user(request: Request, query: Annotated[UserQuery, Query()]) -> None:
    """Removes a user's events and aliases for good: importing an old file does not bring them back."""
    await backend(request).change(erasures.erase_user, query.user_id)
