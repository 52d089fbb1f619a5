"""Know where Kubernetes pods will land, and why they will not, before you apply.

    cluster = bayplan.load(["manifests/"], nodes="6:m5.large")
    for finding in bayplan.plan(cluster).findings:
        print(finding.object, finding.message)

The names below are the public API. They are imported on first use, so that `--help` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayplan.api import drain, explain, instances, ips, load, outage, plan, rollout
    from bayplan.model.cluster import Cluster
    from bayplan.model.errors import BayplanError, InputError, UsageError
    from bayplan.model.findings import Finding
    from bayplan.model.results import Addresses, Drain, Explanation, Outage, Plan, Rollout

__all__ = [
    "Addresses",
    "BayplanError",
    "Cluster",
    "Drain",
    "Explanation",
    "Finding",
    "InputError",
    "Outage",
    "Plan",
    "Rollout",
    "UsageError",
    "drain",
    "explain",
    "instances",
    "ips",
    "load",
    "outage",
    "plan",
    "rollout",
]

_HOMES = ("model.errors", "model.findings", "model.results", "model.cluster", "api")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home in _HOMES if name in __all__ else ():
            module = import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
