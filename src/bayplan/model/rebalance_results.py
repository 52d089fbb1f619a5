"""What `rebalance` answers."""

from bayplan.model.results import Reply


class Rebalance(Reply, frozen=True, kw_only=True):
    pass
