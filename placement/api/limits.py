"""The limit on a request's body."""

from placement.models.errors import TooLargeError

MIB = 2**20
DEFAULT_MAX_BODY_MIB = 64


def require_body_within(limit_mib: int, size: int) -> None:
    """Raise `TooLargeError` if `size` bytes are past the limit."""
    if size > limit_mib * MIB:
        remedy = "Write equal nodes as one host list, or raise the service's --max-body-mib"
        raise TooLargeError("", f"The body is larger than {limit_mib:,} MiB", remedy, size)
