"""A local copy of all objects of one kind, kept fresh by a watch."""

import threading
from typing import Generic, TypeVar

import msgspec

from placement.formats.kubernetes.objects import Node, Pod
from placement.managers.kubernetes.api import Api
from placement.managers.rounds import ManagerError, log

Item = TypeVar("Item", Node, Pod)

_PAGE = 5000
_WATCH_S = 50


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    rest: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw]


class _Bookmark(msgspec.Struct):
    """Its other fields are empty in ways that no real object's are."""

    metadata: _ListMetadata


class _Change(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Mirror(Generic[Item]):
    """After a lost watch the next `current` lists everything anew, so nobody acts on a copy known to be stale."""

    def __init__(self, api: Api, path: str, form: type[Item], changed: threading.Event) -> None:
        self._api, self._path, self._changed = api, path, changed
        self._decoder: msgspec.json.Decoder[Item] = msgspec.json.Decoder(form)
        self._items: dict[str, Item] | None = None

    def current(self) -> dict[str, Item]:
        """By uid."""
        items = self._items
        if items is None:
            items, version = self._list()
            self._items = items
            threading.Thread(target=self._follow, args=(items, version), daemon=True).start()
        return items.copy()

    def forget(self) -> None:
        self._items = None

    def _list(self) -> tuple[dict[str, Item], str]:
        items: dict[str, Item] = {}
        rest = ""
        while True:
            reply = self._api.call("GET", self._path, **{"limit": _PAGE, "continue": rest})
            try:
                page = msgspec.json.decode(reply, type=_Page)
                items.update((item.metadata.uid, item) for item in map(self._decoder.decode, page.items))
            except msgspec.DecodeError as error:
                raise ManagerError(f"the reply to {self._path} is not a Kubernetes list: {error}") from None
            if not (rest := page.metadata.rest):
                return items, page.metadata.resource_version

    def _follow(self, items: dict[str, Item], version: str) -> None:
        try:
            while self._items is items:
                for line in self._api.watch(self._path, version, _WATCH_S):
                    version = self._apply(items, msgspec.json.decode(line, type=_Change))
        except (ManagerError, msgspec.DecodeError) as error:
            if self._items is items:
                log.warning("Lost the watch of %s, and will list anew: %r", self._path, str(error))
        finally:
            if self._items is items:
                self.forget()
                self._changed.set()

    def _apply(self, items: dict[str, Item], change: _Change) -> str:
        if change.type == "ERROR":
            raise ManagerError(bytes(change.object).decode())
        if change.type == "BOOKMARK":
            return msgspec.json.decode(change.object, type=_Bookmark).metadata.resource_version
        item = self._decoder.decode(change.object)
        if change.type == "DELETED":
            items.pop(item.metadata.uid, None)
        else:
            items[item.metadata.uid] = item
        self._changed.set()
        return item.metadata.resource_version
