"""`bayplan controller`."""

import click


@click.command()
def controller() -> None:
    raise NotImplementedError
