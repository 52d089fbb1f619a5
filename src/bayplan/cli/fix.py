"""`bayplan fix`."""

import click


@click.command()
def fix() -> None:
    raise NotImplementedError
