"""`bayplan capacity`."""

import click


@click.command()
def capacity() -> None:
    raise NotImplementedError
