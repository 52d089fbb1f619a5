"""Know where Kubernetes pods will land, and why they will not, before you apply.

    cluster = bayplan.load(["manifests/"], nodes="6:m5.large")
    for finding in bayplan.plan(cluster).findings:
        print(finding.object, finding.message)

The names below are the public API. They are imported on first use, so that `--help` is quick.
"""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` would leave Ctrl-C unhandled for longer.
if TYPE_CHECKING:
    from bayplan.api.diffing import diff
    from bayplan.api.fixing import fix
    from bayplan.api.live import apply_rebalance, rebalance, snapshot
    from bayplan.api.loading import instances, load
    from bayplan.api.questions import (
        consolidate,
        drain,
        explain,
        ips,
        outage,
        plan,
        rollout,
        route,
    )
    from bayplan.api.reporting import compare, render
    from bayplan.api.sizing import capacity
    from bayplan.model.cluster import Cluster
    from bayplan.model.errors import BayplanError, ClusterError, InputError, UsageError
    from bayplan.model.findings import Finding
    from bayplan.model.replies.capacity import Capacity
    from bayplan.model.replies.consolidate import Consolidation
    from bayplan.model.replies.diff import Diff
    from bayplan.model.replies.fix import Fix
    from bayplan.model.replies.plan import Addresses, Drain, Explanation, Outage, Plan, Rollout
    from bayplan.model.replies.rebalance import Rebalance
    from bayplan.model.replies.route import Route
    from bayplan.model.source import InputText

__all__ = [
    "Addresses",
    "BayplanError",
    "Capacity",
    "Cluster",
    "ClusterError",
    "Consolidation",
    "Diff",
    "Drain",
    "Explanation",
    "Finding",
    "Fix",
    "InputError",
    "InputText",
    "Outage",
    "Plan",
    "Rebalance",
    "Rollout",
    "Route",
    "UsageError",
    "apply_rebalance",
    "capacity",
    "compare",
    "consolidate",
    "diff",
    "drain",
    "explain",
    "fix",
    "instances",
    "ips",
    "load",
    "outage",
    "plan",
    "rebalance",
    "render",
    "rollout",
    "route",
    "snapshot",
]

_HOMES = {
    "api.diffing": ("diff",),
    "api.fixing": ("fix",),
    "api.loading": ("instances", "load"),
    "api.questions": (
        *("consolidate", "drain", "explain", "ips", "outage", "plan"),
        *("rollout", "route"),
    ),
    "api.sizing": ("capacity",),
    "api.live": ("apply_rebalance", "rebalance", "snapshot"),
    "api.reporting": ("compare", "render"),
    "model.replies.capacity": ("Capacity",),
    "model.replies.consolidate": ("Consolidation",),
    "model.cluster": ("Cluster",),
    "model.errors": ("BayplanError", "ClusterError", "InputError", "UsageError"),
    "model.findings": ("Finding",),
    "model.replies.diff": ("Diff",),
    "model.replies.fix": ("Fix",),
    "model.replies.rebalance": ("Rebalance",),
    "model.replies.plan": ("Addresses", "Drain", "Explanation", "Outage", "Plan", "Rollout"),
    "model.replies.route": ("Route",),
    "model.source": ("InputText",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
