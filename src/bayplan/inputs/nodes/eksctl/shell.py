"""Finds kubelet's flags in a bootstrap script, without running it.

A variable that the script sets once is followed. Anything else that only the booting machine
knows is left in the value as `${NAME}`, so the text around it can still be checked.
"""

import re
from collections import Counter
from collections.abc import Callable

from bayplan.model.frozen import Value

_COMMAND = re.compile(r"\$\([^()]*\)|`[^`]*`")
COMMAND_OUTPUT = "${COMMAND}"
_VARIABLE = re.compile(r"\\?\$(?:\{(\w+)[^{}]*\}|(\w+))")
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?(\w+)=("[^"]*"|'[^']*'|\S*)\s*""")
_FLAG = re.compile(
    r"--(node-labels|register-with-taints|max-pods|use-max-pods|pods-per-core|kube-reserved"
    r"|system-reserved|eviction-hard)[= ]+"
    r"""((?:(?!,["']--)\S)+)"""  # in a JSON list the next flag follows with no space between
)
_MAX_PODS_KEY = re.compile(r"""\bmaxPods["']?\s*[:=]\s*([0-9]+)""")
_EDITS_TEXT = re.compile(r"\b(?:sed|grep|awk)\b")
_LONGEST_VALUE = 2000
_DEEPEST_NESTING = 8


class Flag(Value, frozen=True):
    name: str
    values: tuple[str, ...]
    """Split at commas."""
    certain: bool = True
    """False inside sed and the like, where the text may be a pattern and not what kubelet gets."""


def is_known(text: str) -> bool:
    return "$" not in text


def with_sample_values(text: str) -> str:
    """If this is not valid, then no value of the variables makes `text` valid."""
    return _VARIABLE.sub("x", text)


def kubelet_flags(script: str) -> list[Flag]:
    flags = []
    for line in _expanded_lines(script):
        certain = not _EDITS_TEXT.search(line)
        flags += [Flag(name, _values(text), certain) for name, text in _FLAG.findall(line)]
        flags += [Flag("max-pods", (pods,), certain) for pods in _MAX_PODS_KEY.findall(line)]
    return flags


def _values(text: str) -> tuple[str, ...]:
    bare = re.sub(r"""["'\\]""", "", text).rstrip("];)")
    # Closing brackets belong to the JSON around the flag, except a variable's own.
    end = max((found.end() for found in _VARIABLE.finditer(bare)), default=0)
    bare = bare[:end] + bare[end:].rstrip("]}")
    return tuple(filter(None, bare.split(",")))


def _expanded_lines(script: str) -> list[str]:
    lines = [
        replace_commands(re.sub(r"(?:^|\s)#.*", "", line), lambda _: COMMAND_OUTPUT)
        for line in script.replace("\\\n", "").splitlines()
    ]
    assignments = [_ASSIGNMENT.fullmatch(line) for line in lines]
    times_set = Counter(found[1] for found in assignments if found)
    variables: dict[str, str] = {}
    expanded = []
    for line, found in zip(lines, assignments, strict=True):
        expanded.append(_substituted(line, variables))
        if found and times_set[found[1]] == 1:
            value = _substituted(found[2].strip("\"'"), variables)
            # A variable's own name says more in a message than `${COMMAND}` does.
            if value != COMMAND_OUTPUT and len(value) <= _LONGEST_VALUE:
                variables[found[1]] = value
    return expanded


def replace_commands(line: str, output_of: Callable[[str], str]) -> str:
    """Swaps each `$(command)` for what stands for its output, innermost first."""
    for _ in range(_DEEPEST_NESTING):
        line = _COMMAND.sub(lambda found: output_of(found[0]), line)
    return line


def _substituted(text: str, variables: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        # `${X%a}` and its kin change the value, so only a plain reference is followed.
        plain = found[0].lstrip("\\") in (f"${name}", f"${{{name}}}")
        return variables[name] if plain and name in variables else f"${{{name}}}"

    return _VARIABLE.sub(value, text)
