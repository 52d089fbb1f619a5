"""A finding that the user has accepted, and why."""

from bayplan.model.frozen import Value


class Waiver(Value, frozen=True):
    code: str
