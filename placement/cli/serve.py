"""`placement serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from placement.api.settings import Settings, usable_cores
from placement.cli.streams import EXIT_FAULT, read_bytes
from placement.models.errors import InputError
from placement.models.tokens import clean_token


def _setting(flag: str, meaning: str, **more: Any) -> Any:
    return typer.Option(f"--{flag}", envvar=f"PLACEMENT_{flag.upper().replace('-', '_')}", help=meaning, **more)


def _port(text: str | int) -> int:
    # Kubernetes gives every pod PLACEMENT_PORT=tcp://... if a Service is named placement.
    port = Settings.port if str(text).startswith("tcp://") else int(text)
    if not 0 <= port < 2**16:
        raise typer.BadParameter(f"{port} is not from 0 to 65535.")
    return port


def serve(
    host: Annotated[str, _setting("host", "The address to listen on. Beyond loopback, set a token.")] = Settings.host,
    port: Annotated[int, _setting("port", "0 takes a free one.", parser=_port, metavar="PORT")] = Settings.port,
    token: Annotated[str | None, _setting("token", "What callers must send. Other users can read a flag.")] = None,
    token_file: Annotated[Path | None, _setting("token-file", "A file that holds the token.")] = None,
    allow_anonymous: Annotated[bool, _setting("allow-anonymous", "Listen beyond loopback with no token.")] = False,
    tls_cert: Annotated[Path | None, _setting("tls-cert", "Serve HTTPS with this PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, _setting("tls-key", "Its key, if that is in another file.")] = None,
    concurrency: Annotated[
        int | None, _setting("concurrency", "How many long solves run at once.", min=1, show_default="one a core")
    ] = None,
    worker_memory_mib: Annotated[
        int, _setting("worker-memory-mib", "The most that one worker may allocate.", min=512, max=2**30)
    ] = Settings.worker_memory_mib,
    overrun_s: Annotated[
        float, _setting("overrun-s", "How late a search may be before it is killed.", min=0)
    ] = Settings.overrun_s,
    first_answer_s: Annotated[
        float, _setting("first-answer-s", "How long past the time limit a first answer may take.", min=0)
    ] = Settings.first_answer_s,
    max_queue: Annotated[int, _setting("max-queue", "The most requests that wait.", min=1)] = Settings.max_queue,
    max_queue_mib: Annotated[
        int, _setting("max-queue-mib", "The most that the bodies in hand add up to.", min=1)
    ] = Settings.max_queue_mib,
    queue_timeout_s: Annotated[
        float, _setting("queue-timeout-s", "The longest wait for a worker.", min=0)
    ] = Settings.queue_timeout_s,
    max_body_mib: Annotated[
        int, _setting("max-body-mib", "The largest body, before and after gzip.", min=1)
    ] = Settings.max_body_mib,
    upload_timeout_s: Annotated[
        float, _setting("upload-timeout-s", "The longest that headers or a body may take to arrive.", min=0.1)
    ] = Settings.upload_timeout_s,
    access_log: Annotated[bool, _setting("access-log", "Log every request, and not only faults.")] = False,
    record: Annotated[Path | None, _setting("record", "Keep solve requests in this folder, to replay.")] = None,
    record_mib: Annotated[
        int, _setting("record-mib", "Beyond this, the oldest recordings are deleted.", min=1)
    ] = Settings.record_mib,
) -> None:
    """Run the HTTP service."""
    given = dict(locals())
    given |= {"token": _token(token, given.pop("token_file")), "concurrency": concurrency or usable_cores()}
    settings = Settings(**given)
    from placement.api.server import run

    try:
        run(settings)
    except SystemExit:
        # uvicorn has logged why it cannot listen, but has exit statuses of its own.
        raise typer.Exit(EXIT_FAULT) from None


def _token(token: str | None, file: Path | None) -> str | None:
    if file is None:
        return None if token is None else clean_token(token, "--token")
    if token is not None:
        raise InputError("--token-file", "a token is also set by --token or PLACEMENT_TOKEN", "Give only one")
    return clean_token(read_bytes(file).decode("utf-8-sig", "replace"), str(file))
