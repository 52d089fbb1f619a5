"""What the nodes must do besides holding every pod."""

from typing import NamedTuple

from bayplan.model.nodes import Node

DOMAINS = ("zone", "rack")


class Goal(NamedTuple):
    use: float | None = None
    """The most of a group's allocatable CPU, and memory, that pods may request."""
    survive: str | None = None

    def domain_of(self, node: Node) -> str:
        """Nodes whose rack is unknown may all share one, though only within a zone."""
        zone = node.zone or "unknown"
        return zone if self.survive == "zone" else node.rack or f"{zone}/unknown"
