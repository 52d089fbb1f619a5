"""Labels whose value differs from node to node, written with slots for where the node stands."""

from bayplan.model.frozen import Value
from bayplan.model.source import NOWHERE, Source

ZONE = "${__zone}"
GROUP = "${__group}"
PARTITION = "${__partition}"


class BootLabel(Value, frozen=True):
    pattern: str
    """Any `$` outside the three slots stands for something that only the booting machine knows."""
    source: Source = NOWHERE

    def value(self, zone: str | None, group: str | None, partition: str | None) -> str | None:
        """None unless every part of it is known."""
        text = self.pattern
        for slot, part in ((ZONE, zone), (GROUP, group), (PARTITION, partition)):
            text = text.replace(slot, part or slot)
        return None if "$" in text else text
