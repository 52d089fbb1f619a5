"""Where the user's files define node groups: eksctl's ClusterConfig and bayplan's Config."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bayplan.documents import FieldPath, read_text
from bayplan.inputs.sources.config.schema import API_VERSION
from bayplan.model.errors import InputError
from bayplan.model.source import Source
from bayplan.remedies.edits.edit import Edit, EditError, edit_of, with_value
from bayplan.remedies.edits.texts import SourceText
from bayplan.remedies.edits.workspace import SourceObject, Workspace

MANAGED = "managedNodeGroups"
PRE_BOOTSTRAP, OVERRIDE_BOOTSTRAP = "preBootstrapCommands", "overrideBootstrapCommand"
_EKSCTL = "eksctl.io/v1alpha5"

_EMBEDDED_NAME = "a string in eksctl's file"


class SourceMapping(NamedTuple):
    """A mapping within an input object, such as one node group, and the path to it."""

    object: SourceObject
    path: FieldPath
    data: dict[str, Any]

    def edit(self, path: FieldPath, value: Any) -> Edit:
        return edit_of(self.object, (*self.path, *path), value)


def eksctl_configs(workspace: Workspace) -> list[SourceObject]:
    return [each for each in workspace.objects(_EKSCTL) if each.data.get("kind") == "ClusterConfig"]


def bayplan_configs(workspace: Workspace) -> list[SourceObject]:
    return workspace.objects(API_VERSION)


def mappings_in(owner: SourceObject, key: str) -> Iterator[SourceMapping]:
    items = owner.data.get(key)
    for index, item in enumerate(items if isinstance(items, list) else ()):
        if isinstance(item, dict):
            yield SourceMapping(owner, (key, index), item)


def eksctl_groups(workspace: Workspace) -> dict[str, SourceMapping]:
    """By name. The last of a name counts, as it does when the files are loaded."""
    return _by_name(eksctl_configs(workspace), ("nodeGroups", MANAGED))


def config_groups(workspace: Workspace) -> dict[str, SourceMapping]:
    return _by_name(bayplan_configs(workspace), ("nodeGroups",))


def bootstrap_commands(group: SourceMapping) -> Iterator[tuple[FieldPath, str]]:
    """Each bootstrap command of an eksctl group, with its path."""
    commands = group.data.get(PRE_BOOTSTRAP)
    for index, command in enumerate(commands if isinstance(commands, list) else ()):
        if isinstance(command, str):
            yield (PRE_BOOTSTRAP, index), command
    if isinstance(override := group.data.get(OVERRIDE_BOOTSTRAP), str):
        yield (OVERRIDE_BOOTSTRAP,), override


def in_terraform(source: Source) -> bool:
    """Such a resource is never edited: a step names the argument to change."""
    return "aws_" in (source.within or "")


def parse_embedded(text: object) -> dict[str, Any]:
    """Parses YAML or JSON held in a string. Empty if that is no mapping, as with a script."""
    try:
        documents = read_text(text, _EMBEDDED_NAME) if isinstance(text, str) else []
    except InputError:
        return {}
    return dict(documents[0].data) if documents else {}


def edit_embedded(text: str, fields: Mapping[FieldPath, Any]) -> str:
    """Sets fields in YAML or JSON held in a string, keeping its layout. Raises EditError."""
    data = parse_embedded(text)
    if not data:
        raise EditError(f"{_EMBEDDED_NAME} should hold YAML or JSON with some fields, and does not")
    for path, value in fields.items():
        data = with_value(data, path, value)
    return SourceText(_EMBEDDED_NAME, text.encode()).changed({0: data}).decoded()


def _by_name(owners: list[SourceObject], keys: tuple[str, ...]) -> dict[str, SourceMapping]:
    entries = (entry for owner in owners for key in keys for entry in mappings_in(owner, key))
    return {str(entry.data.get("name")): entry for entry in entries}
