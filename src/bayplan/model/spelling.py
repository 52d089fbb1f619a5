"""Wording that messages in every layer share: the nearest name, counts and lists."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` most likely misspells, if any is close."""
    by_lower_case = {name.lower(): name for name in sorted(candidates) if name != word}
    found = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[found[0]] if found else None


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 pod`, `1,500 pods`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """`a`, `a and b`, `a, b, c, d and 3 more`."""
    shown = list(names)
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
