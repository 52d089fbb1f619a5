"""Nodes that are described rather than dumped: eksctl, `Config`, `--nodes` and Karpenter."""

from bayplan.inputs.nodes.descriptions import Descriptions, Options, Outline, read_descriptions
from bayplan.inputs.nodes.fleet import Fleet, build_fleet
from bayplan.inputs.nodes.kinds import describes_nodes, is_aws_output, stated_version

__all__ = [
    "Descriptions",
    "Fleet",
    "Options",
    "Outline",
    "build_fleet",
    "describes_nodes",
    "is_aws_output",
    "read_descriptions",
    "stated_version",
]
