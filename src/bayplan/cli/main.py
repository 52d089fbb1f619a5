"""The `bayplan` command."""

import gc
import os
import sys

import click

from bayplan.cli.capacity import capacity
from bayplan.cli.controller import controller
from bayplan.cli.drain import drain
from bayplan.cli.explain import explain
from bayplan.cli.fix import fix
from bayplan.cli.ips import ips
from bayplan.cli.outage import outage
from bayplan.cli.plan import plan
from bayplan.cli.rebalance import rebalance
from bayplan.cli.rollout import rollout
from bayplan.cli.route import route
from bayplan.cli.snapshot import snapshot


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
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


def main() -> None:
    # A run makes millions of long-lived objects and next to no cyclic garbage.
    gc.set_threshold(200_000, 50, 100)
    # NumPy's BLAS would start a thread for each core, at a cost and to no use here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    bayplan(sys.argv[1:], prog_name="bayplan")
