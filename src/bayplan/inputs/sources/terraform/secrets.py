"""Stand-ins for sensitive text, put in as it is read, so that no report or error can print it.

Equal texts get the same stand-in, which is a valid name, label key and label value.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from bayplan.model.names import ZONE
from bayplan.model.pods import PodTemplate
from bayplan.model.taints import TAINT_EFFECTS

_FIGURE = re.compile(r"true|false|[0-9.]{0,5}(?:(?<=[0-9])(?:[mk%]|[KMGT]i?))?")
_KEYWORDS = (
    *(*TAINT_EFFECTS, "NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE", "Exists", "Equal"),
    *("ON_DEMAND", "SPOT", "CriticalAddonsOnly", ZONE),
)
_MIN_SEARCHED_LENGTH = 6
"""A shorter secret would be found in text that has nothing to do with it."""


class Secrets:
    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._searched: dict[str, None] = {}
        self._public = set(_KEYWORDS)
        self.is_used = False

    def assign_stand_ins(self, texts: Iterable[str]) -> None:
        """In advance, so that a plan and its prior state get the same stand-ins."""
        for text in texts:
            self._stand_ins.setdefault(text, f"sensitive-{len(self._stand_ins) + 1}")

    def search_for(self, texts: Iterable[str]) -> None:
        """These are also hidden inside text that Terraform does not mark as sensitive."""
        long = [text for text in texts if len(text) >= _MIN_SEARCHED_LENGTH]
        self.assign_stand_ins(long)
        self._searched |= dict.fromkeys(long)

    def exempt_text_in(self, templates: Iterable[PodTemplate]) -> None:
        """What a pod's manifest spells out is no secret, and must still match its nodes."""
        for each in templates:
            affinity = each.node_affinity
            terms = (*(affinity.required or ()), *(p.term for p in affinity.preferred))
            self._public.update(
                each.node_selector,
                each.node_selector.values(),
                *((rule.key, *rule.values) for term in terms for rule in term.expressions),
                *((toleration.key, toleration.value) for toleration in each.tolerations),
                (constraint.topology_key for constraint in each.spread),
                (term.topology_key for term in each.pod_anti_affinity.required),
            )

    def hide(self, text: str, sensitive: bool = True) -> str:
        if text in self._public or _FIGURE.fullmatch(text):
            return text
        for secret in [text] if sensitive else [each for each in self._searched if each in text]:
            self.assign_stand_ins([secret])
            self.is_used = True
            text = text.replace(secret, self._stand_ins[secret])
        return text

    def original(self, stand_in: str) -> str:
        """The text itself, if it is no stand-in."""
        return next((text for text, own in self._stand_ins.items() if own == stand_in), stand_in)

    def masked(self, value: Any, sensitive: bool = True, *, keys: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                self.hide(key, sensitive and keys): self.masked(item, sensitive)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.masked(item, sensitive) for item in value]
        return self.hide(value, sensitive) if isinstance(value, str) else value


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif isinstance(value, str):
        yield value
