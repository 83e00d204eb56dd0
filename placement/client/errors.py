"""Failures of the service or of the way to it. Bad input raises `InputError`, as it does in process."""

from placement.models.errors import PlacementError


class ServiceError(PlacementError):
    """The service gave no answer, through no fault of the request."""


class ServiceConnectionError(ServiceError):
    """The service could not be reached, or hung up."""


class ServiceTimeoutError(ServiceError):
    """The service did not reply in time."""


class ServerError(ServiceError):
    """The reply was a fault, or not from a placement service. `status` is its HTTP status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])
