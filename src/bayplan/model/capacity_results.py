"""What `capacity` answers."""

from bayplan.model.results import Reply


class Capacity(Reply, frozen=True, kw_only=True):
    pass
