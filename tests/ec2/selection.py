"""Ids, filters and pages, with the limits that EC2 sets on them."""

import re
from collections.abc import Mapping, Sequence

import jmespath

from tests.ec2.wire import Record, RefusalError

_MOST_FILTER_VALUES = 200
_PAGE_SIZES = range(5, 1001)
_WILDCARDS = {"*": ".*", "?": ".?"}


def with_ids(records: list[Record], key: str, ids: Sequence[str] | None, code: str) -> list[Record]:
    """One unknown id fails the whole call."""
    if unknown := sorted(set(ids or ()) - {each[key] for each in records}):
        raise RefusalError(code, f"These do not exist: {', '.join(unknown)}")
    return [each for each in records if not ids or each[key] in ids]


def filtered(records: list[Record], request: Record, paths: Mapping[str, str]) -> list[Record]:
    """`paths` gives each filter's name the JMESPath of what it looks at. Tags need none."""
    filters = request.get("Filters", ())
    if sum(len(each.get("Values", ())) for each in filters) > _MOST_FILTER_VALUES:
        raise RefusalError("FilterLimitExceeded", "There are too many filter values.")
    for each in filters:
        name = each["Name"]
        if name not in paths and name != "tag-key" and not name.startswith("tag:"):
            raise RefusalError("InvalidParameterValue", f"The filter '{name}' is invalid")
        wanted = re.compile("|".join(map(_pattern, each.get("Values", ()))))
        records = [r for r in records if any(map(wanted.fullmatch, _values(r, name, paths)))]
    return records


def _values(record: Record, name: str, paths: Mapping[str, str]) -> list[str]:
    if name in paths:
        found = jmespath.search(paths[name], record)
        return [] if found is None else [str(found)]
    tags = record.get("Tags") or record.get("TagSet") or ()
    if name == "tag-key":
        return [tag["Key"] for tag in tags]
    return [tag["Value"] for tag in tags if f"tag:{tag['Key']}" == name]


def _pattern(value: str) -> str:
    """A backslash makes the next character literal."""
    parts = re.findall(r"\\.|.", value, re.DOTALL)
    return "".join(_WILDCARDS.get(part) or re.escape(part[-1]) for part in parts)


def check_page_size(request: Record, ids: str) -> None:
    if "MaxResults" in request and ids in request:
        raise RefusalError("InvalidParameterCombination", f"{ids} excludes MaxResults.")
    if request.get("MaxResults", _PAGE_SIZES[0]) not in _PAGE_SIZES:
        raise RefusalError("InvalidParameterValue", "MaxResults must be from 5 to 1000.")


def page(reply: Record, request: Record, most: int | None, empty_first: bool) -> Record:
    """The part of a reply, which holds one list, that the request's token and size ask for."""
    ((key, items),) = reply.items()
    token = "nextToken" if key[0].islower() else "NextToken"
    if empty_first and token not in request:
        return {key: [], token: "from-0"}
    start = int(request.get(token, "from-0").removeprefix("from-"))
    sizes = [most, *map(request.get, ("MaxResults", "MaxRecords", "maxResults"))]
    end = start + min(filter(None, sizes), default=len(items))
    return {key: items[start:end]} | ({token: f"from-{end}"} if end < len(items) else {})
