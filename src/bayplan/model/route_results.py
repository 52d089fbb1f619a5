"""What `route` answers."""

from bayplan.model.results import Reply


class Route(Reply, frozen=True, kw_only=True):
    pass
