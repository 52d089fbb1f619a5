"""`bayplan rebalance`."""

import click


@click.command()
def rebalance() -> None:
    raise NotImplementedError
