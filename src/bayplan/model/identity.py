"""When a finding of one run is the same as a finding of another.

Lines move, counts change, and a message names whichever node happened to be hit first. So the code
and the object decide, except where one object can have many unrelated faults of one code.
"""

import re

from bayplan.model.findings import Finding

_TOLD_APART_BY_MESSAGE = (
    *("invalid", "unknown-field", "removed-field", "duplicate-key", "wrong-unit", "not-modelled"),
    *("idle-rule", "idle-setting", "ignored-setting", "idle-waiver", "placement-advice"),
)
_NAMED_FOR_THE_FIRST_NODE = ("waits-for-node", "no-address")
_SUGGESTION = re.compile(r" \(nearest: [^()]*\)")
_NUMBER = re.compile(r"(?<![\w.-])-?\d[\d,]*(?![\w-]|\.\w)")
_WORDS_OF_COUNTING = frozenset(("all", "both", "its", "the", "of", "is", "are", "has", "have"))


def identity(finding: Finding) -> str:
    if finding.code in _NAMED_FOR_THE_FIRST_NODE and finding.object.startswith("node/"):
        return f"{finding.code} node"
    if finding.code in _TOLD_APART_BY_MESSAGE:
        return f"{finding.subject} {_gist(finding.message)}"
    return finding.subject


def _gist(message: str) -> str:
    """`All 3 pods are never created. Because…` and `Its pod is never created.` have the same."""
    sentence = _SUGGESTION.sub("", message).partition(". ")[0].removesuffix(".")
    words = _NUMBER.sub("", sentence).split()
    kept = (word for word in words if word.lower() not in _WORDS_OF_COUNTING)
    return " ".join(word.removesuffix("s") if word.isalpha() else word for word in kept)
