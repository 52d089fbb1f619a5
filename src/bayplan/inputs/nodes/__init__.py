"""Nodes that are described rather than dumped: eksctl, `Config`, `--nodes` and Karpenter."""

from bayplan.inputs.nodes.fleet import Fleet, build_fleet
from bayplan.inputs.nodes.kinds import describes_nodes, stated_version

__all__ = ["Fleet", "build_fleet", "describes_nodes", "stated_version"]
