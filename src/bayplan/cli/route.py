"""`bayplan route`."""

import click


@click.command()
def route() -> None:
    raise NotImplementedError
