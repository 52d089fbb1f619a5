"""Amounts of memory and disk that the API server accepts and that nobody means."""

from collections.abc import Iterator

from bayplan.model.findings import Finding
from bayplan.model.pods import PodTemplate
from bayplan.model.quantity import EPHEMERAL_STORAGE, MEMORY
from bayplan.questions.rules.known import Known

_FEWEST_LIKELY_BYTES = 100_000
"""Above any count of MiB that has lost its suffix, and below a token request such as 100Ki."""


def missing_units(known: Known) -> Iterator[Finding]:
    for workload, _ in known.workloads:
        for container, resource, millis in _tiny_amounts(workload.template):
            written = f"{millis}m" if millis % 1000 else str(millis // 1000)
            meaning = "m means thousandths of a byte" if millis % 1000 else "that counts bytes"
            text = f"Container {container} has {resource}: {written}, and {meaning}."
            fix = f"Give the unit in full, as in {written.removesuffix('m')}Mi."
            yield Finding.at(workload.source, "warning", "wrong-unit", workload.id, text, fix)
            break


def _tiny_amounts(template: PodTemplate) -> Iterator[tuple[str, str, int]]:
    for container in (*template.containers, *template.init_containers):
        for amounts in (container.requests, container.limits):
            for resource in (MEMORY, EPHEMERAL_STORAGE):
                millis = amounts.get(resource, 0)
                if 0 < millis < _FEWEST_LIKELY_BYTES * 1000:
                    yield container.name, resource, millis
