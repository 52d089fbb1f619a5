"""The `bayplan` command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bayplan.cli.capacity import capacity
from bayplan.cli.completion import add_completion, completion
from bayplan.cli.controller import controller
from bayplan.cli.drain import drain
from bayplan.cli.explain import explain
from bayplan.cli.fix import fix
from bayplan.cli.ips import ips
from bayplan.cli.outage import outage
from bayplan.cli.plan import plan
from bayplan.cli.process import INTERRUPTED, PIPE_CLOSED
from bayplan.cli.rebalance import rebalance
from bayplan.cli.rollout import rollout
from bayplan.cli.route import route
from bayplan.cli.schema import schema
from bayplan.cli.snapshot import snapshot


@contextmanager
def _usual_statuses() -> Iterator[None]:
    """On Ctrl-C or a closed pipe click would exit with 1, which here means findings."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        sys.exit(PIPE_CLOSED)
    except click.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        raise


class _Commands(click.Group):
    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _usual_statuses():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _usual_statuses():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="bayplan", prog_name="bayplan")
def bayplan() -> None:
    """Know where Kubernetes pods will land, and why they will not, before you apply.

    Exit status: 0 clean, 1 findings at the --fail-on level, 2 unusable input or call.
    """


bayplan.add_command(plan)
bayplan.add_command(explain)
bayplan.add_command(ips)
bayplan.add_command(rollout)
bayplan.add_command(outage)
bayplan.add_command(drain)
bayplan.add_command(route)
bayplan.add_command(capacity)
bayplan.add_command(fix)
bayplan.add_command(rebalance)
bayplan.add_command(snapshot)
bayplan.add_command(controller)
bayplan.add_command(schema)
bayplan.add_command(completion)
add_completion(bayplan)
