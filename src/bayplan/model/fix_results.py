"""What `fix` answers."""

from bayplan.model.results import Reply


class Fix(Reply, frozen=True, kw_only=True):
    pass
