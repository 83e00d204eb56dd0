"""What the page posts: a line of JSON, then a request file byte for byte, to be read as the commands read it."""

from msgspec import Struct

from placement.formats.files import File
from placement.models.answer import Proposal
from placement.models.decoding import read, read_text
from placement.models.request import Request
from placement.viewing.answers import answer_view, needs_time
from placement.viewing.view import View


class _Label(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    schedule: bool = False
    answer: str = ""


class Upload:
    """Raises `InputError`."""

    def __init__(self, body: bytes) -> None:
        line, _, content = body.partition(b"\n")
        self._label = read(line, _Label)
        with File(self._label.name, content).named_in_errors():
            self.request = read_text(content, Request)

    @property
    def over_time(self) -> bool:
        return self._label.schedule or needs_time(self.request)

    def view(self) -> View:
        answer = self._label.answer.encode()
        return answer_view(self._label.name, self.request, read(answer, Proposal), answer)
