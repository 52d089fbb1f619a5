"""What a mistyped word was meant to be. With two possible readings there is none."""

from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher

_ALIKE = 0.75


def only_reading(word: str, known: Collection[str]) -> str | None:
    """`app-1` among `app-2` and `app-3` has none. Nor has `v1` among `v2`: that is no slip."""
    if word in known:
        return None
    close = {each for each in known if _is_slip(word.lower(), each.lower())}
    return close.pop() if len(close) == 1 else None


def _is_slip(word: str, other: str) -> bool:
    if word == other or (len(word) > 2 and sorted(word) == sorted(other)):
        return True
    # Names that differ only in their end, such as zones or versions, are siblings.
    are_siblings = (
        len(word) == len(other) and word[:-1] == other[:-1] and any(map(str.isdigit, word))
    )
    return not are_siblings and SequenceMatcher(None, word, other).ratio() >= _ALIKE


def only_key(key: str, known: Collection[str]) -> str | None:
    """A label key with the right name and the wrong prefix, or else with a slip in its name."""
    if key in known:
        return None
    name = key.rpartition("/")[2]
    names = {each.rpartition("/")[2] for each in known}
    meant = name if name in names else only_reading(name, names)
    matches = [each for each in known if each.rpartition("/")[2] == meant]
    return matches[0] if len(matches) == 1 else only_reading(key, matches)


def only_labels(
    selector: Mapping[str, str], label_sets: Iterable[Mapping[str, str]]
) -> dict[str, str] | None:
    """The selector with one key or value corrected, so that it matches one of the sets."""
    readings = {}
    for labels in label_sets:
        wrong = [key for key, value in selector.items() if labels.get(key) != value]
        if not wrong:
            return None
        key = wrong[0] if wrong[0] in labels else only_key(wrong[0], labels)
        if len(wrong) > 1 or key is None:
            continue
        value = selector[wrong[0]]
        if labels[key] == value or (key == wrong[0] and only_reading(value, [labels[key]])):
            kept = ((key, labels[key]) if k == wrong[0] else (k, v) for k, v in selector.items())
            readings[key, labels[key]] = dict(kept)
    return readings.popitem()[1] if len(readings) == 1 else None
