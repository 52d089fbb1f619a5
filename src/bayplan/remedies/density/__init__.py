"""Pods per node: reserving, spreading and slots, each played on the user's own cluster."""

from bayplan.remedies.density.comparison import compare
from bayplan.remedies.density.manifest import slot_edits

__all__ = ["compare", "slot_edits"]
