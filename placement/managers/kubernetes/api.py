"""Calls to the API server. lightkube reads the kubeconfig and signs in; replies are decoded into our lean types."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec
import yaml
from lightkube import ConfigError, KubeConfig
from lightkube.config import client_adapter

from placement.formats.kubernetes.objects import Kind, Other, Pod
from placement.managers.rounds import ManagerError
from placement.models.errors import InputError

NOT_FOUND, CONFLICT = 404, 409
_TIMEOUT_S = 30.0
_KEEP_OBJECTS_S = 10.0


class RefusedError(ManagerError):
    """The API server said no, so the call had no effect. After any other `ManagerError`, it may have had one."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(ManagerError):
    """No reply came."""


class Api:
    """Threads may share one. Without a `kubeconfig`, the pod's service account, KUBECONFIG or ~/.kube/config serves."""

    def __init__(self, kubeconfig: str | None) -> None:
        try:
            config = (KubeConfig.from_env() if kubeconfig is None else KubeConfig.from_file(kubeconfig)).get()
            if config is None or config.user is None:
                raise ConfigError("it has no current context with a user")
            self._http = client_adapter.Client(config, client_adapter.ConnectionParams(httpx2.Timeout(_TIMEOUT_S)))
        except (ConfigError, OSError, yaml.YAMLError, LookupError, TypeError, AttributeError, ValueError) as error:
            problem = f"cannot be used ({' '.join(str(error).split())})"
            raise InputError(
                kubeconfig or "kubeconfig", problem, "Give --kubeconfig a file that kubectl takes"
            ) from None

    def call(self, method: str, path: str, body: object = None, **query: Any) -> bytes:
        content = None if body is None else msgspec.json.encode(body)
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        with self._reaching():
            return _accepted(self._http.request(method, path, content=content, params=query, headers=headers)).content

    def watch(self, path: str, version: str, for_s: int) -> Iterator[str]:
        """The server ends it after `for_s`, so a longer silence shows that the connection is dead."""
        query = {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": str(for_s)}
        with self._reaching(), self._http.stream("GET", path, params=query, timeout=for_s + 10) as response:
            # Not `iter_lines`, which also breaks at the line separators that JSON allows inside a string.
            rest = ""
            for text in _accepted(response).iter_text():
                *lines, rest = (rest + text).split("\n")
                yield from lines

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, ConfigError, OSError) as error:
            raise UnreachableError(f"the API server at {self._http.base_url} gave no answer: {error}") from None


def _accepted(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    response.read()
    try:
        message = response.json()["message"]
    except (ValueError, KeyError, TypeError):
        message = response.text[:200]
    message = f"the API server answered {response.status_code}: {message}"
    raise RefusedError(message, response.status_code) if response.is_client_error else ManagerError(message)


def path_of(kind: Kind, namespace: str = "", name: str = "") -> str:
    root = f"/apis/{kind.api_version}" if "/" in kind.api_version else f"/api/{kind.api_version}"
    plural = quote(kind.name.lower(), safe="") + ("es" if kind.name.endswith("s") else "s")
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"{root}{scope}/{plural}/{quote(name, safe='')}".rstrip("/")


def pod_path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.metadata.namespace}/pods/{pod.metadata.name}"


class Objects:
    """Fetches the objects that waiting pods refer to. Few are needed, so they are not watched."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._found: dict[str, Other | None] = {}
        self._since = time.monotonic()

    def forget_stale(self) -> None:
        if time.monotonic() - self._since > _KEEP_OBJECTS_S:
            self._found, self._since = {}, time.monotonic()

    def lookup(self, kind: Kind, namespace: str, name: str) -> Other | None:
        path = path_of(kind, namespace, name)
        if path not in self._found:
            try:
                self._found[path] = msgspec.json.decode(self._api.call("GET", path), type=Other)
            except UnreachableError:
                raise
            except (ManagerError, msgspec.DecodeError):
                # One kind that cannot be read, as when its webhook is down, must not stop every other job.
                self._found[path] = None
        return self._found[path]
