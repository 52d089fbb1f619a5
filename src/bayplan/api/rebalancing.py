"""`rebalance`."""


def rebalance() -> None:
    raise NotImplementedError
