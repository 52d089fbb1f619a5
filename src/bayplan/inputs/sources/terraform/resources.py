"""A plan, a state and a raw state file, each as one list of resources.

Terraform redacts nothing in them. So `Resource.get` is only for joining and deciding, and whatever
may be printed is read through `text` or `masked`.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from bayplan.documents import Document, FieldPath, dig, dig_list
from bayplan.inputs.fields import Field
from bayplan.inputs.sources.terraform.secrets import Secrets, strings_in
from bayplan.model.errors import InputError
from bayplan.model.source import Source

Module = tuple[tuple[str, str], ...]
"""The name and key of each call down to a module instance. A key is as in an address, or empty."""

KEY = r'\[([0-9]+|"(?:[^"\\]|\\.)*")\]'
_MODULE = re.compile(rf"module\.([^.\[]+)(?:{KEY})?\.")


class _Stored(Struct):
    address: str
    values: dict[str, Any] = {}
    sensitive_values: Any = None
    deposed_key: str | None = None


class _Module(Struct):
    resources: list[_Stored] = []
    child_modules: "list[_Module]" = []


class _Change(Struct):
    actions: list[str]
    after: dict[str, Any] | None = None
    after_unknown: Any = None
    after_sensitive: Any = None


class _ResourceChange(Struct):
    address: str
    change: _Change
    deposed: str | None = None


class _RawInstance(Struct):
    index_key: int | str | None = None
    attributes: dict[str, Any] = {}
    sensitive_attributes: list[list[dict[str, Any]]] = []
    deposed: str | None = None


class _RawResource(Struct):
    mode: str
    type: str
    name: str
    module: str = ""
    instances: list[_RawInstance] = []


class Resource(Document):
    """One instance. Its data is under its address, so that a Field's errors name it."""

    api_version = kind = ""
    from_server = False

    def __init__(
        self,
        file: "TerraformFile",
        address: str,
        values: dict[str, Any],
        sensitive: list[FieldPath],
        unknown: list[FieldPath],
    ) -> None:
        self.file, self.address = file, address
        self.source = Source(file.source.file, None, address)
        self._values, self.sensitive, self.unknown = values, sensitive, unknown
        self.module: Module = ()
        while call := _MODULE.match(address):
            self.module += ((call[1], call[2] or ""),)
            address = address[call.end() :]
        self.block, _, key = address.partition("[")
        """As the configuration names it, such as `data.aws_subnet.db`."""
        self.key = key[:-1]
        self.is_data = self.block.startswith("data.")
        self.type = self.block.removeprefix("data.").partition(".")[0]

    @property
    def id(self) -> str:
        return f"terraform/{self.address}"

    @property
    def data(self) -> Any:
        return {self.address: self.masked()}

    def locate(self, path: FieldPath) -> Source:
        return self.source

    def may_contain(self, text: bytes) -> bool:
        """Nothing searches it, so that a `$` in a secret is never quoted as a placeholder."""
        return False

    def get(self, *path: str | int) -> Any:
        return dig(self._values, *path)

    def is_sensitive(self, *path: str | int) -> bool:
        return any(path[: len(mark)] == mark for mark in self.sensitive)

    def is_unknown(self, *path: str | int) -> bool:
        """Whether any of it is known only after apply."""
        return any(a[: len(path)] == path[: len(a)] for a in self.unknown)

    def masked(self, *path: str | int) -> Any:
        value = self.get(*path)
        if self.is_sensitive(*path):
            # The keys of a block are the provider's, and those of labels are the user's.
            return self.file.secrets.masked(value, keys=path[-1:] == ("labels",))
        if isinstance(value, dict):
            return {key: self.masked(*path, key) for key in value}
        if isinstance(value, list):
            return [self.masked(*path, index) for index in range(len(value))]
        return value

    def field(self, *path: str | int) -> Field:
        return Field(self, (self.address, *path), self.masked(*path))

    def text(self, *path: str | int) -> str:
        value = self.masked(*path)
        return value if isinstance(value, str) else ""

    def items(self, *path: str | int) -> list[FieldPath]:
        """The paths of a list's items."""
        return [(*path, index) for index in range(len(dig_list(self._values, *path)))]


class TerraformFile:
    """A plan or a state."""

    def __init__(self, document: Document, secrets: Secrets, *, prior_state: bool) -> None:
        self.source, self.secrets, self.data = Source(document.source.file), secrets, document.data
        self.is_partial = self.data.get("complete") is False
        self.referents: dict[object, Any] = {}
        """Where references that have been followed lead."""
        self._refuse_unusable()
        try:
            self.prior = list(self._raw() if "lineage" in self.data else self._stored())
            self.planned = self._changed()
        except msgspec.ValidationError as error:
            cause = f"this is not as Terraform writes it: {error}"
            raise InputError(cause, self.source, "Save it again, unedited.") from error
        self.resources = self.prior if prior_state else self.planned
        self._register_secrets()

    def _refuse_unusable(self) -> None:
        data = self.data
        if data.get("errored"):
            cause = "this Terraform plan failed, so it lacks some of its resources"
            hint = "Fix the errors that `terraform plan` printed, and save the plan again."
        elif "lineage" in data and (data.get("version") != 4 or "encrypted_data" in data):
            cause = "this Terraform state is encrypted, or of a version other than 4"
            hint = "Give it as JSON: terraform show -json > state.json"
        elif "lineage" not in data and not str(data["format_version"]).startswith(("0.", "1.")):
            cause = "this is of a newer format of Terraform's JSON than bayplan reads"
            hint = "Update bayplan."
        elif not any(map(data.get, ("planned_values", "values", "resources", "prior_state"))):
            cause = "this Terraform state is empty"
            hint = "Check the folder and the workspace, or give a plan: terraform show -json PLAN"
        else:
            return
        raise InputError(cause, self.source, hint)

    def _stored(self) -> Iterator[Resource]:
        root = dig(self.data.get("prior_state", self.data), "values", "root_module")
        modules = [msgspec.convert(root or {}, _Module)]
        for module in modules:
            modules += module.child_modules
            for each in (each for each in module.resources if not each.deposed_key):
                yield Resource(self, each.address, each.values, _marked(each.sensitive_values), [])

    def _raw(self) -> Iterator[Resource]:
        for block in msgspec.convert(self.data["resources"], list[_RawResource]):
            parts = (block.module, "data" if block.mode == "data" else "", block.type, block.name)
            for each in (each for each in block.instances if not each.deposed):
                key = "" if each.index_key is None else f"[{json.dumps(each.index_key)}]"
                values = each.attributes
                if block.type == "kubernetes_manifest":  # It is stored beside its type.
                    values = {"manifest": dig(values, "manifest", "value")}
                marks = [tuple(_raw_steps(path)) for path in each.sensitive_attributes]
                yield Resource(self, ".".join(filter(None, parts)) + key, values, marks, [])

    def _changed(self) -> list[Resource]:
        """`planned_values` lacks the data that was read, and all that `-target` leaves out."""
        found = {each.address: each for each in self.prior}
        for each in msgspec.convert(self.data.get("resource_changes") or [], list[_ResourceChange]):
            change = each.change
            if change.after is not None and not each.deposed:
                marks = _marked(change.after_sensitive), _marked(change.after_unknown)
                found[each.address] = Resource(self, each.address, change.after, *marks)
            elif "delete" in change.actions and not each.deposed:
                found.pop(each.address, None)
        return list(found.values())

    def _register_secrets(self) -> None:
        declared = dig(self.data, "configuration", "root_module", "variables")
        for name in declared if isinstance(declared, dict) else ():
            if dig(declared, name, "sensitive"):
                self.secrets.search_for(strings_in(dig(self.data, "variables", name, "value")))
        for each in (*self.prior, *self.planned):
            marked = [text for path in each.sensitive for text in strings_in(each.get(*path))]
            if each.is_data or each.type.startswith("random_"):
                self.secrets.search_for(marked)
            elif each.type != "kubectl_manifest":
                self.secrets.assign_stand_ins(marked)

    def supersedes(self, other: "TerraformFile") -> bool:
        """Whether this is a plan, and `other` the state that it starts from."""
        if "prior_state" not in self.data or "prior_state" in other.data:
            return False
        own = {(each.address, str(each.get("id"))) for each in self.prior if not each.is_data}
        return any((each.address, str(each.get("id"))) in own for each in other.prior)

    @cached_property
    def instances(self) -> dict[tuple[Module, str], list[Resource]]:
        """By module instance and block."""
        found: dict[tuple[Module, str], list[Resource]] = {}
        for each in self.resources:
            found.setdefault((each.module, each.block), []).append(each)
        return found


def of_type(resources: Iterable[Document], *types: str) -> list[Resource]:
    """Data sources are left out: they describe what is managed elsewhere, or repeat a resource."""
    return [e for e in resources if isinstance(e, Resource) and e.type in types and not e.is_data]


def _marked(mirror: Any, path: FieldPath = ()) -> list[FieldPath]:
    """The paths at which a mirror of a value, such as `after_unknown`, is true."""
    if isinstance(mirror, dict | list):
        steps = mirror if isinstance(mirror, dict) else range(len(mirror))
        return [found for step in steps for found in _marked(mirror[step], (*path, step))]
    return [path] if mirror is True else []


def _raw_steps(path: list[dict[str, Any]]) -> Iterator[str | int]:
    """It stops at a set, whose items are named by their whole value."""
    for step in path:
        key = dig(step, "value", "value") if step.get("type") == "index" else step.get("value")
        if not isinstance(key, str | int):
            return
        yield key
