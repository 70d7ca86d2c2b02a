"""Cross-domain recommendations: the parts that the service and the trainer share, and the HTTP client."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossrec.client import ApiError, AsyncClient, Client

__all__ = ["ApiError", "AsyncClient", "Client"]


def __getattr__(name: str) -> object:
    # Model fitting imports this package on hosts that have neither httpx nor pydantic.
    if name in __all__:
        return getattr(import_module("crossrec.client"), name)
    raise AttributeError(f"module 'crossrec' has no attribute {name!r}")
