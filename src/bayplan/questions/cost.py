"""What nodes cost, for every reply that names a price."""

from collections.abc import Iterable, Iterator

from bayplan.model.nodes import Node
from bayplan.model.prices import HOURS_A_MONTH, ON_DEMAND, Offering, Prices, offering_of
from bayplan.model.replies.plan import Cost
from bayplan.model.wording import counted, listed


def cost_of(nodes: Iterable[Node], prices: Prices) -> Cost:
    offerings = [offering_of(node) for node in nodes if node.name]
    hourly = list(map(prices.hourly, offerings))
    total, currency = round(sum(filter(None, hourly)), 6), prices.price_list.currency
    return Cost(total, currency, hourly.count(None), _spot_as_on_demand(offerings, prices))


def price_assumptions(nodes: Iterable[Node], prices: Prices) -> Iterator[str]:
    """What the cost of these nodes rests on. Nothing, if none of them has a price."""
    offerings = [offering_of(node) for node in nodes if node.name]
    unpriced = [each for each in offerings if prices.hourly(each) is None]
    priced = [each for each in offerings if prices.hourly(each) is not None]
    if not priced:
        return
    from_list = sum(
        each not in prices.given and each._replace(capacity_type=ON_DEMAND) not in prices.given
        for each in priced
    )
    yield (
        f"Cost counts only instances, for {HOURS_A_MONTH} hours a month, "
        f"at {_price_source(prices, from_list, len(priced))}."
    )
    if spot := _spot_as_on_demand(priced, prices):
        yield (
            f"On-demand prices stand in for {counted(spot, 'spot node')}. Add the output of "
            "`aws ec2 describe-spot-price-history` for spot prices."
        )
    if unpriced:
        types = listed(dict.fromkeys(each.instance_type or "no instance type" for each in unpriced))
        yield f"Cost leaves out {counted(len(unpriced), 'node')} with no known price ({types})."


def _spot_as_on_demand(offerings: Iterable[Offering], prices: Prices) -> int:
    return sum(prices.is_stand_in(o) and prices.hourly(o) is not None for o in offerings)


def _price_source(prices: Prices, from_list: int, priced: int) -> str:
    if not from_list:
        return "the input's prices"
    price_list = prices.price_list
    text = f"AWS's on-demand prices of {price_list.date} for {price_list.region}"
    if prices.region and prices.region != price_list.region:
        text += f", which stand in for those of {prices.region}"
    return text if from_list == priced else f"the input's prices, and otherwise at {text}"
