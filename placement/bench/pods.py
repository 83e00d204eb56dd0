"""What arrives in an online run."""

from typing import NamedTuple

from placement.models.request import Job
from placement.models.resolved import RoleNeeds


class Pod(NamedTuple):
    """A one-task job under a name that no other arrival has, what its task needs, and its gang in the trace."""

    job: Job
    needs: RoleNeeds
    gang: int
