"""What the fields of requests are made of. The bounds keep every product and sum of these numbers finite."""

from typing import Annotated

from msgspec import Meta, Struct

from placement.models import limits

Quantity = int | float | str
Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_LENGTH)]
Priority = Annotated[int, Meta(ge=-limits.MAX_INTEGER - 1, le=limits.MAX_INTEGER)]
Count = Annotated[int, Meta(ge=1, le=limits.MAX_TASKS)]
Natural = Annotated[int, Meta(ge=0, le=limits.MAX_INTEGER)]
Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]
NotNegative = Annotated[float, Meta(ge=0, le=1e9)]
Seconds = Annotated[float, Meta(ge=0, le=1e18)]
Duration = Annotated[float, Meta(gt=0, le=1e18)]
Watts = Annotated[float, Meta(ge=1, le=1e5)]
Resources = Annotated[dict[str, Quantity], Meta(max_length=limits.MAX_RESOURCE_NAMES)]


def about(description: str) -> Meta:
    return Meta(description=description)


class Input(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Any part of a request."""
