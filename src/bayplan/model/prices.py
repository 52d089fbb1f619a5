"""What nodes cost: AWS's on-demand list prices, unless the input gives better ones."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.names import CAPACITY_TYPE, EKS_CAPACITY_TYPE, INSTANCE_TYPE
from bayplan.model.nodes import Node

ON_DEMAND = "on-demand"
SPOT = "spot"
HOURS_A_MONTH = 730
FALLBACK_REGION = "us-east-1"
"""Its prices stand in for those of a region that the price list lacks, as they do in Karpenter."""


class Offering(NamedTuple):
    """Something that can be bought."""

    instance_type: str
    zone: str | None
    capacity_type: str = ON_DEMAND


class PriceList(NamedTuple):
    region: str
    currency: str
    date: str
    hourly: dict[str, float]
    """By instance type."""


class Prices(Value, frozen=True):
    region: str = ""
    given: FrozenDict[Offering, float] = EMPTY
    """Hourly prices from the input."""
    available: frozenset[Offering] | None = None
    """Where the input lists them, the only ones that can be launched."""
    offered: FrozenDict[str, frozenset[str]] = EMPTY
    """The instance types that EC2 reports for a zone or a region. `available` overrides it."""

    @property
    def price_list(self) -> PriceList:
        lists = _price_lists()
        partition = "cn-north-1" if self.region.startswith("cn-") else FALLBACK_REGION
        return lists.get(self.region) or lists.get(partition) or lists[FALLBACK_REGION]

    def hourly(self, offering: Offering) -> float | None:
        """No spot price is made up: the on-demand price stands in for one that is not given."""
        for each in (offering, offering._replace(capacity_type=ON_DEMAND)):
            if each in self.given:
                return self.given[each]
        return self.price_list.hourly.get(offering.instance_type)

    def is_stand_in(self, offering: Offering) -> bool:
        """Whether `hourly` gives an on-demand price for a spot offering."""
        return offering.capacity_type == SPOT and offering not in self.given

    def of_node(self, node: Node) -> float | None:
        return self.hourly(offering_of(node))

    def is_available(self, offering: Offering) -> bool:
        if self.available is not None:
            return offering in self.available
        types = self.offered.get(offering.zone or "") or self.offered.get(self.region)
        return types is None or offering.instance_type in types


def offering_of(node: Node) -> Offering:
    written = node.labels.get(CAPACITY_TYPE) or node.labels.get(EKS_CAPACITY_TYPE, "")
    capacity_type = SPOT if written.lower() == SPOT else ON_DEMAND
    return Offering(node.labels.get(INSTANCE_TYPE, ""), node.zone, capacity_type)


@cache
def _price_lists() -> dict[str, PriceList]:
    """The file has a column for each region: its name, currency and date, and then the prices."""
    with Path(__file__).with_name("prices.csv").open(newline="") as file:
        names, *columns = zip(*csv.reader(file), strict=True)
    return {
        column[0]: PriceList(
            column[0],
            column[1],
            column[2],
            {name: float(cell) for name, cell in zip(names[3:], column[3:], strict=True) if cell},
        )
        for column in columns
    }
