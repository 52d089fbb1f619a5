"""One object of the input, the lines of its fields, and what the YAML and JSON readers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec

from bayplan.model.errors import InputError
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.names import object_id
from bayplan.model.source import Source

T = TypeVar("T")

FieldPath = tuple[str | int, ...]
"""Keys and list indexes from the top of an object: `("spec", "containers", 0, "image")`."""

MAX_DEPTH = 200
"""Far above real use. A deeper file is refused before it exhausts the stack."""
TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep"

MAX_REPEATED_KEYS_REPORTED = 20
"""For each document."""

# Only for naming the object in a warning. Baselines hold these names, so they must not change.
_CLUSTER_SCOPED = frozenset(
    {
        "CSINode",
        "ClusterConfig",
        "ClusterRole",
        "ClusterRoleBinding",
        "CustomResourceDefinition",
        "Namespace",
        "Node",
        "PersistentVolume",
        "PriorityClass",
        "RuntimeClass",
        "StorageClass",
    }
)


def format_path(path: FieldPath) -> str:
    """`spec.containers[0].image`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def dig(data: Any, *path: str | int) -> Any:
    """The value at a path of keys and list indexes, or None where the data has another shape."""
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and 0 <= step < len(data):
            data = data[step]
        else:
            return None
    return data


def dig_list(data: Any, *path: str | int) -> list[Any]:
    """Empty where the value at the path is not a list."""
    value = dig(data, *path)
    return value if isinstance(value, list) else []


def is_stored(data: Any) -> bool:
    return bool(dig(data, "metadata", "uid") or dig(data, "metadata", "resourceVersion"))


class Document(ABC):
    """A YAML document, a JSON value, or one item of a `*List`."""

    api_version: str
    """Empty if there is none. An item of a typed list inherits the list's."""
    kind: str
    """Empty if there is none, as in the output of `aws`."""
    source: Source
    from_server: bool
    """It has a `metadata.uid` or `resourceVersion`, so an API server has stored it."""

    @property
    @abstractmethod
    def data(self) -> Any:
        """Plain dicts, lists and scalars. For JSON this costs far more than `decode`."""

    @abstractmethod
    def locate(self, path: FieldPath) -> Source:
        """The line of a field, or of its nearest parent whose line is known."""

    def decode(self, schema: type[T]) -> T:
        """The fields that `schema` declares. Raises `msgspec.ValidationError`."""
        return msgspec.convert(self.data, schema)

    def may_contain(self, text: bytes) -> bool:
        """A cheap test that is false only if `text` is written nowhere in the document."""
        return True


class ObjectType(NamedTuple):
    """An `apiVersion` and a `kind`, either of which may be empty."""

    api_version: str = ""
    kind: str = ""

    @classmethod
    def stated(cls, api_version: object, kind: object) -> "ObjectType":
        """From the two fields as written. A value that is no string counts as absent."""
        return cls(
            api_version if isinstance(api_version, str) else "",
            kind if isinstance(kind, str) else "",
        )

    @property
    def is_complete(self) -> bool:
        return bool(self.api_version and self.kind)

    @property
    def names_a_list(self) -> bool:
        return self.kind.endswith("List")

    def within(self, parent: "ObjectType") -> "ObjectType":
        """The API server leaves the type out of a `PodList`'s items; a `List` says nothing."""
        if self.is_complete or not parent.names_a_list:
            return self
        item_kind = parent.kind.removesuffix("List")
        if not item_kind or self.kind not in ("", item_kind):
            return self
        return ObjectType(self.api_version or parent.api_version, item_kind)


UNTYPED = ObjectType()


def is_object_list(own: ObjectType, first_item: ObjectType) -> bool:
    """Whether something with `items` is a list: it says so, or it is `jq '{items}'` of one."""
    return own.names_a_list or first_item.is_complete


def bad_items_error(own: ObjectType, source: Source) -> InputError:
    return InputError(f"the `items` of a {own.kind} must be a list of objects", source)


@dataclass
class ReadingNotes:
    """Warnings and assumptions that reading gathers."""

    findings: list[Finding] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    default_namespace: str = "default"
    """For naming, in findings, an object that states no namespace."""
    parse: "Parser | None" = None
    """Stands in for `read_data`, for a caller that has parsed some of the texts before."""

    def repeated_key(self, owner: Document, key: str, line: int, earlier_line: int) -> None:
        message = f"`{key}` is written twice, so its value on line {earlier_line} is dropped."
        source = Source(owner.source.file, line)
        fix = "Remove one of the two, or merge them."
        if key in ("apiVersion", "kind"):
            fix = (
                "If another object starts here, put a line of `---` above it: without one, "
                "kubectl applies only the last. Otherwise remove one of the two."
            )
        name = self._name_of(owner)
        self.findings.append(Finding.at(source, "warning", "duplicate-key", name, message, fix))

    def ignored_text(self, source: Source) -> None:
        message = (
            "The document above has ended, so kubectl ignores everything from here to the next "
            "`---`, and so does this plan."
        )
        fix = "Put a `---` line between documents, and start all top-level keys in one column."
        name = f"file/{source.file}"
        self.findings.append(Finding.at(source, "warning", "ignored-text", name, message, fix))

    def one_page(self, source: Source) -> None:
        message = "This list is one page of a longer one, so objects may be missing from the plan."
        fix = "Save it with `kubectl get -o json`, which fetches every page."
        name = f"file/{source.file}"
        self.findings.append(Finding.at(source, "warning", NOT_MODELLED, name, message, fix))

    def _name_of(self, document: Document) -> str:
        if not document.kind:
            return f"file/{document.source.file}"
        metadata: Any = document.data.get("metadata")
        if not isinstance(metadata, dict) or not metadata.get("name"):
            return document.kind.lower()
        namespace = metadata.get("namespace") or self.default_namespace
        scoped = document.kind not in _CLUSTER_SCOPED
        return object_id(document.kind, namespace if scoped else None, metadata["name"])


Parser = Callable[[bytes, str, ReadingNotes], Iterator[Document]]
"""From a text and its name."""
