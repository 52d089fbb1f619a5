"""How full the user lets a node get."""

from typing import NamedTuple

from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError

DEFAULT_MEMORY_LIMIT = 0.9


class Limits(NamedTuple):
    """Shares of a node's capacity."""

    memory: float | None
    cpu: float | None


NO_LIMITS = Limits(None, None)


def limits_for(cluster: Cluster, max_memory: float | None, max_cpu: float | None) -> Limits:
    for share in (max_memory, max_cpu):
        if share is not None and not 0 < share <= 1:
            raise UsageError(f"a limit is a share above 0 and up to 1, not {share}")
    return Limits(max_memory or cluster.memory_limit or DEFAULT_MEMORY_LIMIT, max_cpu)
