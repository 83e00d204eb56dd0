"""Clients for the HTTP service. They load no solver."""

from placement.client.clients import AsyncClient, Client
from placement.client.errors import ServerError, ServiceConnectionError, ServiceError, ServiceTimeoutError

__all__ = ["AsyncClient", "Client", "ServerError", "ServiceConnectionError", "ServiceError", "ServiceTimeoutError"]
