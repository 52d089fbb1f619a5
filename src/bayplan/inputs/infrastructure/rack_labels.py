"""The labels that `bayplan controller` gives a node in a placement group, and how to read them.

    placement/group-name: web
    placement/partition: us-west-2a.web.3
    bayplan/placement-strategy: partition

Pods spread by the second, so it holds the zone and the group: partition 3 of another zone, or of
another group, is other racks.
"""

import re
from hashlib import sha256

from bayplan.inputs.kubernetes.validation.syntax import label_value_problem
from bayplan.model.names import GROUP_LABEL, RACK_LABEL, STRATEGY_LABEL
from bayplan.model.placement_groups import HOST_SPREAD, PARTITION
from bayplan.model.selectors import Labels

KEYS = (GROUP_LABEL, RACK_LABEL, STRATEGY_LABEL)

_LONGEST_VALUE = 63
_LONGEST_PART = 24
_DIGEST_LENGTH = 12
_HASHED = re.compile(rf".*--[0-9a-f]{{{_DIGEST_LENGTH}}}")
_HOST_SPREAD_VALUE = "host-spread"


def group_label(name: str) -> str:
    """The name if it is a valid value, else what is left of it and a hash: `web-prod--0f3a...`.

    A name that seems to end in a hash gets one too, or it could be taken for another group's label.
    """
    as_it_is = not label_value_problem(name) and not _HASHED.fullmatch(name)
    return name if as_it_is else _with_hash(name, "group", _LONGEST_VALUE)


def rack_labels(group: str, strategy: str, zone: str | None, part: str | None) -> dict[str, str]:
    """`group` is from `group_label`. `part` is a NodePlacement's rack: without, there is none."""
    word = _HOST_SPREAD_VALUE if strategy == HOST_SPREAD else group_label(strategy)
    labels = {GROUP_LABEL: group, STRATEGY_LABEL: word}
    if part is None:
        return labels
    if len(part) > _LONGEST_PART or label_value_problem(part):
        part = _with_hash(part, "part", _LONGEST_PART)
    stem, room = f"{zone}.{group}" if zone else group, _LONGEST_VALUE - len(part) - 1
    if len(stem) > room or label_value_problem(stem):
        stem = _with_hash(stem, "stem", room)
    return labels | {RACK_LABEL: f"{stem}.{part}"}


def read_rack_labels(labels: Labels) -> tuple[str, str | None] | None:
    """The strategy and any partition. None unless the controller has labelled the node."""
    if not (strategy := labels.get(STRATEGY_LABEL)):
        return None
    if strategy == PARTITION:
        return strategy, labels.get(RACK_LABEL, "").rpartition(".")[2] or None
    return HOST_SPREAD if strategy == _HOST_SPREAD_VALUE else strategy, None


def _with_hash(text: str, purpose: str, room: int) -> str:
    digest = sha256(f"{purpose} {text}".encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-_.")[: room - _DIGEST_LENGTH - 2]
    return f"{readable.rstrip('-_.') or purpose}--{digest}"
