"""The objects in kubectl's output and in manifests."""

from collections.abc import Iterator
from typing import Any, ClassVar, TypeVar

import msgspec
import yaml

from placement.formats.files import File
from placement.formats.kubernetes.objects import Kind
from placement.models.errors import InputError, MalformedError

Object = TypeVar("Object")

_REMEDY = "Give the output of kubectl get nodes,pods -A -o json, or manifests"


class _Loader(yaml.CSafeLoader):
    """Leaves scalars as text, so that a label `01` or `no` stays as typed. Each field's type then decides."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def objects_in(file: File) -> Iterator[tuple[Kind, dict[str, Any]]]:
    documents = [document for document in _documents(file) if document is not None]
    if not documents:
        raise MalformedError(file.name, "the file is empty", _REMEDY)
    for document in documents:
        listed = isinstance(document, dict) and isinstance(document.get("items"), list)
        # The API's own lists, such as a PodList, state the kind only once.
        shared = {"kind": str(document.get("kind")).removesuffix("List")} if listed else {}
        for item in document["items"] if listed else document if isinstance(document, list) else [document]:
            if not isinstance(item, dict) or not (kind := item.get("kind") or shared.get("kind")):
                raise InputError(file.name, "it holds something that is not a Kubernetes object", _REMEDY)
            version = item.get("apiVersion") or (document.get("apiVersion") if listed else "")
            yield Kind(str(version), str(kind)), item


def typed(item: dict[str, Any], form: type[Object], place: str) -> Object:
    try:
        return msgspec.convert(item, form, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(place, str(error), "Correct that field") from None


def _documents(file: File) -> list[Any]:
    text = file.text()
    try:
        return [msgspec.json.decode(text)]
    except (msgspec.DecodeError, RecursionError):
        pass
    try:
        return list(yaml.load_all(text, _Loader))
    except (yaml.YAMLError, RecursionError) as error:
        raise MalformedError(file.name, f"not valid JSON or YAML: {' '.join(str(error).split())}", _REMEDY) from None
