"""`bayplan snapshot`."""

import click


@click.command()
def snapshot() -> None:
    raise NotImplementedError
