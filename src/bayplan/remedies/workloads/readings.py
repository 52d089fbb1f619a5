"""What a mistyped word was meant to be. With two possible readings there is none."""

import re
from collections.abc import Collection, Iterable, Mapping

_SHORTEST = 3


def only_reading(word: str, known: Collection[str]) -> str | None:
    """`app-1` among `app-2` and `app-3` has none. Nor has `v1` among `v2`: that is no slip."""
    if word in known:
        return None
    close = {each for each in known if _is_slip(word.lower(), each.lower())}
    return close.pop() if len(close) == 1 else None


def _is_slip(word: str, other: str) -> bool:
    """One slip of the fingers. Names that are merely alike are often different things: `arm64`
    and `amd64`, `large` and `xlarge`, `api` and `app`, `web` and `web-v2`."""
    ours, theirs = re.split(r"[-_.]", word), re.split(r"[-_.]", other)
    if "".join(ours) == "".join(theirs):
        return re.findall(r"[0-9]+", word) == re.findall(r"[0-9]+", other)
    if len(ours) != len(theirs):
        return False
    differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    return len(differing) == 1 and _is_one_slip(*differing[0])


def _is_one_slip(part: str, other: str) -> bool:
    shortest = min(len(part), len(other))
    if shortest < _SHORTEST:
        return False
    start = _alike_for(part, other)
    end = _alike_for(part[start:][::-1], other[start:][::-1])
    ours, theirs = part[start : len(part) - end], other[start : len(other) - end]
    if len(ours) == 2 and ours == theirs[::-1]:
        return ours.isalpha()
    if len(ours) > 1 or len(theirs) > 1 or not start or not (part + other).isalpha():
        return False
    return not (ours and theirs) or shortest > _SHORTEST


def _alike_for(part: str, other: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(part, other, strict=False)) if a != b)
    return next(differences, min(len(part), len(other)))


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
