from typing import Annotated

from fastapi import Query, Request

from crossrec.fields import Id
from crossrec.schemas import Merge, Merged
from crossrec.storage import users
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("users")


@router.post("/users/merge")
async def merge_users(request: Request, merge: Merge) -> Merged:
    """Moves a guest's events to an account. From then on, the guest's id stands for the account."""
    return Merged(moved=await backend(request).commit(users.merge_users, merge.guest_id, merge.user_id))


@router.delete("/admin/users", status_code=204)
async def erase_user(request: Request, user_id: Annotated[Id, Query()]) -> None:
    """Removes a user's events and aliases for good: importing an old file does not bring them back."""
    await backend(request).commit(users.erase_user, user_id)
