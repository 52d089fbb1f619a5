"""EC2's instance types, from the file that `scripts/generate_instance_catalog.py` writes.

The file is read on first use, and a row is parsed only when its type is asked for.
"""

from functools import cache
from pathlib import Path
from typing import Any

from bayplan.model.instance_types import InstanceType
from bayplan.model.spelling import nearest

_TEXT_COLUMNS = ("name", "architecture", "hypervisor", "manufacturer")


@cache
def _table() -> tuple[list[str], dict[str, str]]:
    header, *lines = Path(__file__).with_name("instance_types.csv").read_text().splitlines()
    return header.split(","), {line.partition(",")[0]: line for line in lines}


def find_instance_type(name: str) -> InstanceType | None:
    columns, lines = _table()
    if name not in lines:
        return None
    row: dict[str, Any] = {
        column: cell if column.endswith(_TEXT_COLUMNS) else int(cell or 0)
        for column, cell in zip(columns, lines[name].split(","), strict=True)
    }
    return InstanceType(nitro=row["hypervisor"] != "xen", **row)


@cache
def all_instance_types() -> tuple[InstanceType, ...]:
    return tuple(filter(None, map(find_instance_type, _table()[1])))


def node_instance_types() -> list[InstanceType]:
    """Those that can be Kubernetes nodes: all but the Macs."""
    return [found for found in all_instance_types() if not found.name.startswith("mac")]


def unknown_type_message(name: str) -> str:
    names = _table()[1]
    family = name.lower().partition(".")[0] + "."
    # Among 1,400 similar names the closest is often of another family, which is seldom meant.
    guess = nearest(name, [known for known in names if known.startswith(family)] or names)
    message = f"{name} is not in the catalog of EC2 instance types."
    return f"{message} Did you mean {guess}?" if guess else message
