"""Logs, as one JSON object a line. They hold nothing of a request's body or credentials."""

import logging
import time
import traceback
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from placement.api.messages import Summary

_log = logging.getLogger("placement")


@dataclass
class Visit:
    """What is noted about one request, for its log line and the metrics."""

    request_id: str
    route: str
    arrived: float = field(default_factory=time.monotonic)
    status: int = 500
    phases: dict[str, float] = field(default_factory=dict)
    summary: Summary | None = None
    lost_worker: str | None = None
    fault: str | None = None

    def spend(self, phase: str, seconds: float) -> None:
        self.phases[phase] = self.phases.get(phase, 0.0) + seconds

    def log(self, always: bool) -> None:
        """Unless `always`, only if something went wrong. Turning a request away is no fault."""
        wrong = self.status in (500, 504) or self.lost_worker not in (None, "long")
        if always or wrong:
            fields = {
                "request_id": self.request_id,
                "route": self.route,
                "status": self.status,
                "seconds": {phase: round(seconds, 6) for phase, seconds in self.phases.items()},
                "answer": self.summary,
                "lost_worker": self.lost_worker,
                "trace": self.fault,
            }
            _log.log(logging.ERROR if wrong else logging.INFO, "Request", extra={"fields": fields})


def trace(error: BaseException) -> str:
    """Where it was raised, and its type. Its message may quote a request."""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__


def log_as_json() -> None:
    """To standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], force=True)
    for name in "placement", "uvicorn":
        logging.getLogger(name).setLevel(logging.INFO)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="backslashreplace").decode(),
            "trace": trace(record.exc_info[1]) if record.exc_info and record.exc_info[1] else None,
            **getattr(record, "fields", {}),
        }
        return msgspec.json.encode({key: value for key, value in line.items() if value is not None}).decode()
