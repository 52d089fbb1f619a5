"""The objects that admission reads.

They are the same in every cluster, so one API server can judge many clusters without its
admission caches ever being stale.
"""

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator.vocabulary import manifest

NAMESPACES = {
    "default": {},
    "shop": {"team": "blue"},
    "defaulted": {"team": "blue"},
    "bounded": {"team": "green"},
}
_LIMIT_RANGES = {
    "defaulted": {
        "default": {"cpu": "600m", "memory": "512Mi"},
        "defaultRequest": {"cpu": "150m"},
    },
    # The API server derives the default limit and request from `max` alone.
    "bounded": {"max": {"cpu": "1"}},
}
LIMITED_NAMESPACES = tuple(_LIMIT_RANGES)

_PRIORITIES = {"scavenger": -10, "low": 5, "medium": 100, "high": 10_000}
_RUNTIME_CLASSES: dict[str, Manifest] = {
    "sandbox": {"overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}},
    "metered": {"overhead": {"podFixed": {"memory": "64Mi"}}},
    "confined": {
        "overhead": {"podFixed": {"cpu": "100m"}},
        "scheduling": {
            "nodeSelector": {"topology.kubernetes.io/region": "region-1"},
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        },
    },
}
RUNTIME_CLASSES = tuple(_RUNTIME_CLASSES)


def priority_class(name: str, value: int, **fields: object) -> Manifest:
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def standing_policies() -> list[Manifest]:
    return [
        *(
            manifest("v1", "Namespace", name, metadata={"labels": labels})
            for name, labels in NAMESPACES.items()
            if name != "default"
        ),
        *(
            manifest(
                "v1", "LimitRange", "limits", name, spec={"limits": [{"type": "Container", **item}]}
            )
            for name, item in _LIMIT_RANGES.items()
        ),
        *(
            manifest("node.k8s.io/v1", "RuntimeClass", name, handler=name, **fields)
            for name, fields in _RUNTIME_CLASSES.items()
        ),
        *(priority_class(name, value) for name, value in _PRIORITIES.items()),
        priority_class("patient", 5000, preemptionPolicy="Never"),
    ]
