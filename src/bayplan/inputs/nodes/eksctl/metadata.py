"""Which labels a bootstrap script builds from the instance's placement. Nothing is run or fetched.

A command that only prints one item of the metadata is swapped for a slot, which shell.py then
follows through the script's variables like any other unknown.
"""

import re
from functools import partial

from bayplan.inputs.nodes.boot_labels import GROUP, PARTITION, ZONE
from bayplan.inputs.nodes.eksctl.shell import COMMAND_OUTPUT, kubelet_flags, replace_commands

_SLOTS = {"availability-zone": ZONE, "group-name": GROUP, "partition-number": PARTITION}
_ITEM = re.compile(rf"""(placement/|[\s/"'])({"|".join(_SLOTS)})[\s"')`]""")
# A function or variable that holds the start of the path, as in `.../placement/$1`.
_PARTIAL_PATH = re.compile(r"""/placement(?:/"?\$|/?["']?$)""", re.M)
_CHANGES_OUTPUT = re.compile(r"[|;]|&&")
_HERE_DOCUMENT = re.compile(r"""<<-?\s*(["'\\]?)(\w+)""")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_LITERAL_DOLLAR = "${UNEXPANDED}"


def label_patterns(script: str) -> dict[str, str]:
    """Each label's value by key, with slots where the metadata goes."""
    slot = partial(_slot_of, bool(_PARTIAL_PATH.search(script)))
    lines = [replace_commands(line, slot) for line in script.replace("\\\n", "").splitlines()]
    flags = kubelet_flags("\n".join(_with_literals_masked(lines)))
    pairs = [pair for flag in flags if flag.name == "node-labels" for pair in flag.values]
    return {key: value for key, _, value in (pair.partition("=") for pair in pairs)}


def _slot_of(has_partial_path: bool, command: str) -> str:
    found = _ITEM.search(command)
    if not found or _CHANGES_OUTPUT.search(command):
        return COMMAND_OUTPUT
    return _SLOTS[found[2]] if found[1] == "placement/" or has_partial_path else COMMAND_OUTPUT


def _with_literals_masked(lines: list[str]) -> list[str]:
    """The shell expands nothing in single quotes, or in a here-document with a quoted end."""
    masked = []
    opening: re.Match[str] | None = None
    for line in lines:
        if opening is None:
            opening = _HERE_DOCUMENT.search(line)
            masked.append(_QUOTED.sub(_masked_if_single, line))
        else:
            masked.append(line.replace("$", _LITERAL_DOLLAR) if opening[1] else line)
            opening = None if line.strip() == opening[2] else opening
    return masked


def _masked_if_single(quoted: re.Match[str]) -> str:
    return quoted[0].replace("$", _LITERAL_DOLLAR) if quoted[0][0] == "'" else quoted[0]
