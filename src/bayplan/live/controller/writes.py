"""A decision as patches, each with the words that report it."""

from collections.abc import Iterator

from bayplan.inputs.nodes.slots import is_zeroed
from bayplan.live.client import Manifest
from bayplan.live.controller.decision import Decision
from bayplan.live.controller.observed import NODES
from bayplan.live.controller.status import Note
from bayplan.model.frozen import Value
from bayplan.model.nodes import Node


class Write(Value, frozen=True):
    kind: str
    path: str
    patch: Manifest
    note: Note


def writes(decision: Decision, node: Node, manifest: Manifest, taint: str) -> Iterator[Write]:
    """Each names the resourceVersion that was decided on, so it fails if the node has changed.

    That is what keeps other people's taints: a merge patch replaces the whole list.
    """
    path = f"{NODES}/{node.name}"
    unchanged = {"resourceVersion": manifest["metadata"]["resourceVersion"]}
    if labels := decision.labels:
        changes = (_change(key, node.labels.get(key), value) for key, value in labels.items())
        note = Note(node.id, "Labelled", ", ".join(changes))
        yield Write("labels", path, {"metadata": unchanged | {"labels": labels}}, note)
    if slots := decision.slots:
        # The scheduler reads allocatable, and kubelet keeps only what capacity has as well.
        amounts = {resource: str(count) for resource, count in slots.items()}
        patch = {"metadata": unchanged, "status": {"capacity": amounts, "allocatable": amounts}}
        changes = (_change(each, node.allocatable.get(each), n) for each, n in slots.items())
        reason = "SlotsRepaired" if any(is_zeroed(node, each) for each in slots) else "SlotsSet"
        yield Write("slots", f"{path}/status", patch, Note(node.id, reason, ", ".join(changes)))
    if decision.lifts_taint:
        kept = [each for each in manifest["spec"]["taints"] if each["key"] != taint]
        patch = {"metadata": unchanged, "spec": {"taints": kept or None}}
        yield Write("taint", path, patch, Note(node.id, "TaintLifted", taint))


def _change(key: str, before: object, after: object) -> str:
    was = "" if before in (None, after) else f" (was {before})"
    return f"{key} removed{was}" if after is None else f"{key}={after}{was}"
