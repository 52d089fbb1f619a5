"""What surrounds every described group while its nodes are worked out."""

from dataclasses import dataclass

from bayplan.inputs.nodes.demand import Demand
from bayplan.inputs.nodes.dump import Dump
from bayplan.inputs.nodes.remarks import Remarks
from bayplan.inputs.nodes.zones import Geography


@dataclass(frozen=True)
class Setting:
    dump: Dump
    demand: Demand
    geography: Geography
    remarks: Remarks
    prefix_delegation: bool
