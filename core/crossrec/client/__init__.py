"""A typed client for the HTTP API."""

from crossrec.client.calls import ApiError
from crossrec.client.drivers import AsyncClient, Client

__all__ = ["ApiError", "AsyncClient", "Client"]
