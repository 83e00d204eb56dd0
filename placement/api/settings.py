"""What an operator can set, and the combinations that are refused."""

import ipaddress
import math
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from placement.models.errors import InputError

MIB = 2**20


def usable_cores(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """Those that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, quota_file.read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each is a flag of `placement serve`, whose help says what it means."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    concurrency: int = field(default_factory=usable_cores)
    worker_memory_mib: int = 8192
    overrun_s: float = 0.25
    first_answer_s: float = 50.0
    max_queue: int = 128
    max_queue_mib: int = 512
    queue_timeout_s: float = 10.0
    max_body_mib: int = 64
    upload_timeout_s: float = 30.0
    access_log: bool = False
    record: Path | None = None
    record_mib: int = 1024

    def __post_init__(self) -> None:
        if not (self.is_loopback or self.token or self.allow_anonymous):
            remedy = "Set PLACEMENT_TOKEN or --token-file, or pass --allow-anonymous if something else guards the port"
            raise InputError("--host", f"other machines could reach {self.host!r}, and there is no token", remedy)
        for name, value in vars(self).items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"--{name.replace('_', '-')}", f"{value} is not a time", "Give a number of seconds")
        if self.tls_cert or self.tls_key:
            self._require_certificate()

    @property
    def is_loopback(self) -> bool:
        """Other names are not looked up, since what they stand for can change."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def _require_certificate(self) -> None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert or "", self.tls_key, password="")
        except OSError as error:
            remedy = "Name a PEM certificate chain, and with --tls-key its unencrypted key"
            raise InputError("--tls-cert", f"cannot be used ({error.strerror})", remedy) from None
