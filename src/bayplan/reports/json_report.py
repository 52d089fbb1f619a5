"""A reply as JSON: the same fields, in the same order, as the value has."""

import msgspec

from bayplan.model.results import Reply


def to_json(reply: Reply) -> bytes:
    return msgspec.json.format(msgspec.json.encode(reply), indent=2)
