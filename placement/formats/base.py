"""The request or cluster that an importer adds to."""

from placement.formats.files import File
from placement.models.decoding import parse_text, read
from placement.models.errors import InputError
from placement.models.fleet import resolve_fleet
from placement.models.request import Cluster, Request


def read_base(file: File) -> Request:
    """A request, of which `jobs` may be left out, or just its cluster."""
    with file.named_in_errors():
        data = parse_text(file.content)
        if not isinstance(data, dict):
            raise InputError(
                "", "is neither a request nor a cluster", "Give JSON or YAML, as `placement import` prints"
            )
        whole = "cluster" in data
        request = read({"jobs": [], **data}, Request) if whole else Request(cluster=read(data, Cluster), jobs=[])
        resolve_fleet(request.cluster)
    return request
