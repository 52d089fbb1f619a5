"""What commands share: their input and output options, progress, errors and signals."""

import re
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

import click

import bayplan
from bayplan.model.findings import Finding
from bayplan.model.source import Input
from bayplan.reports.escaping import printable

if TYPE_CHECKING:
    from bayplan.model.replies.plan import Reply

Command = TypeVar("Command", bound=Callable[..., Any])
BaselineFile = tuple[str, tuple[Finding, ...]]

FINDINGS = 1
UNUSABLE = 2
# bayplan's own readers say why a path cannot be read.
PATH = click.Path(readable=False)

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
_SIGPIPE = 13  # Windows has no name for it.
_QUIET_SECONDS = 2.0
_CLEAR_LINE = "\r\x1b[K"


class Seconds(click.ParamType[float]):
    """`30`, or as kubectl takes it: `30s`, `2m`."""

    name = "seconds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        match = re.fullmatch(r"([0-9]*\.?[0-9]+)(ms|s|m|h|)", str(value))
        if not match or not float(match[1]):
            self.fail(f"{value!r} is not a time above 0, such as 30 or 2m", param, ctx)
        return float(match[1]) * _UNITS[match[2]]


CONNECTION_OPTIONS = (
    click.option(
        "--context", metavar="NAME", help="The kubeconfig's context.  [default: the current one]"
    ),
    click.option(
        "--kubeconfig",
        type=PATH,
        metavar="FILE",
        help="Use this instead of $KUBECONFIG and ~/.kube/config.",
    ),
    click.option(
        "--request-timeout",
        type=Seconds(),
        default=30.0,
        metavar="SECONDS",
        help="How long to wait for the API server or an exec plugin.  [default: 30]",
    ),
)
AWS_OPTION = click.option(
    "--aws",
    is_flag=True,
    help="Also read the cluster's instances, subnets, ENIs, placement groups and node groups.",
)

INPUT_OPTIONS = (
    click.argument("paths", nargs=-1, type=PATH, metavar="PATH..."),
    click.option(
        "--render",
        is_flag=True,
        help="Run helm and kustomize where PATH needs them, and follow Argo CD and Flux.",
    ),
    click.option(
        "--values", multiple=True, type=PATH, metavar="FILE", help="A chart's values. Repeatable."
    ),
    click.option("--fetch", is_flag=True, help="Let --render download charts and remote bases."),
    click.option(
        "--destination",
        multiple=True,
        metavar="NAME",
        help="Which cluster to plan, where --render finds that Applications deploy to several.",
    ),
    click.option("--live", is_flag=True, help="Read the cluster first, and apply PATH over it."),
    *CONNECTION_OPTIONS,
    AWS_OPTION,
    click.option(
        "--nodes",
        multiple=True,
        metavar="N:SIZE",
        help="Add nodes across three zones: 6:m5.large or 8:cpu=64,memory=128Gi. Repeatable.",
    ),
    click.option(
        "--cni",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set an aws-node variable, such as WARM_IP_TARGET=2. Repeatable.",
    ),
    click.option(
        "--subnet", multiple=True, metavar="CIDR[@ZONE]", help="A subnet for nodes. Repeatable."
    ),
    click.option(
        "--scale",
        multiple=True,
        metavar="max|min|TARGET=N",
        help="What if: every HPA and KEDA target at that end, or as in deploy/web=20. Repeatable.",
    ),
    click.option(
        "--set-group",
        multiple=True,
        metavar="NAME=[N:]TYPE|N",
        help="What if: a group's nodes, dumped ones too, become these. 0 removes it. Repeatable.",
    ),
    click.option(
        "-n",
        "--namespace",
        default="default",
        metavar="NAME",
        help="The namespace of the target, and of objects without one.",
    ),
    click.option(
        "--kubernetes-version",
        metavar="1.N",
        help="The Kubernetes version to simulate.  [default: from the input, else 1.34]",
    ),
)


@dataclass(frozen=True)
class InputOptions:
    paths: tuple[str, ...]
    nodes: tuple[str, ...]
    cni: tuple[str, ...]
    subnet: tuple[str, ...]
    scale: tuple[str, ...]
    set_group: tuple[str, ...]
    render: bool
    values: tuple[str, ...]
    fetch: bool
    destination: tuple[str, ...]
    namespace: str
    kubernetes_version: str | None
    live: bool
    context: str | None
    kubeconfig: str | None
    request_timeout: float
    aws: bool

    def inputs(self) -> list[Input]:
        if self.live:
            return [self._snapshot, *self.paths]
        # Ignoring these would make a plan of files look like a plan of that cluster.
        for name in ("context", "kubeconfig", "aws"):
            if getattr(self, name):
                raise click.UsageError(f"--{name} goes with --live.")
        if not self.paths and not self.nodes:
            raise click.UsageError(
                "Give at least one file or folder, - for standard input, or --live."
            )
        return list(self.paths)

    @cached_property
    def _snapshot(self) -> "bayplan.InputText":
        with signals_as_exceptions(), progress_line() as progress:
            return bayplan.snapshot(
                kubeconfig=self.kubeconfig,
                context=self.context,
                aws=self.aws,
                timeout=self.request_timeout,
                progress=progress,
            )

    def load_arguments(self) -> dict[str, Any]:
        return {
            "namespace": self.namespace,
            "nodes": self.nodes,
            "cni": self.cni,
            "subnets": self.subnet,
            "scale": self.scale,
            "set_group": self.set_group,
            "render": self.render,
            "values": self.values,
            "fetch": self.fetch,
            "destination": self.destination,
            "kubernetes_version": self.kubernetes_version,
        }

    def load(self, *, max_pods: int | None = None) -> "bayplan.Cluster":
        # Interrupted rendering must remove its temporary files.
        with signals_as_exceptions() if self.render else nullcontext():
            return bayplan.load(self.inputs(), max_pods=max_pods, **self.load_arguments())


def _read_baseline(
    context: click.Context, _: click.Parameter, path: str | None
) -> BaselineFile | None:
    """Read while parsing, so that a bad file is refused before anything is done."""
    if path is None or context.resilient_parsing:  # The latter is set when Tab is pressed.
        return None
    from bayplan.inputs.baseline import read_baseline

    try:
        return read_baseline(path)
    except bayplan.InputError as error:
        raise click.BadParameter("\n".join(map(printable, str(error).split("\n")))) from error


OUTPUT_OPTIONS = (
    click.option(
        "-o",
        "--output",
        type=click.Choice(["text", "json", "markdown", "sarif", "html"]),
        default="text",
        show_default=True,
    ),
    click.option(
        "--fail-on",
        type=click.Choice(["error", "warning", "never"]),
        default="error",
        show_default=True,
        help="The least severe finding that makes the exit status 1.",
    ),
    click.option(
        "--strict", is_flag=True, help="Also exit 1 if an answer is ? or the plan is incomplete."
    ),
    click.option(
        "--baseline",
        type=PATH,
        metavar="FILE",
        callback=_read_baseline,
        help="An earlier -o json reply. Only findings that are new or worse count.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="Show every row and every note."),
)


@dataclass(frozen=True)
class OutputOptions:
    output: Literal["text", "json", "markdown", "sarif", "html"]
    fail_on: Literal["error", "warning", "never"]
    strict: bool
    baseline: BaselineFile | None
    verbose: bool

    def finish(self, reply: "Reply") -> NoReturn:
        from bayplan.reports.formats import write_report

        if self.baseline:
            from bayplan.questions.suppression import against_baseline

            name, findings = self.baseline
            reply = against_baseline(reply, findings, name)
        write_report(reply, self.output, sys.stdout, verbose=self.verbose)
        failed = self.fail_on != "never" and reply.has_findings(self.fail_on)
        sys.exit(FINDINGS if failed or (self.strict and reply.is_undecided) else 0)


@dataclass(frozen=True)
class CommonOptions(InputOptions, OutputOptions):
    seed: int
    runs: int


@contextmanager
def errors_reported() -> Iterator[None]:
    try:
        yield
    except bayplan.BayplanError as error:
        lines = str(error).split("\n")
        click.echo("bayplan: " + "\n  ".join(map(printable, lines)), err=True)
        sys.exit(UNUSABLE)


if TYPE_CHECKING:
    from bayplan.model.source import Input


def with_options(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """One decorator that adds these options, in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


common_options = with_options(
    *INPUT_OPTIONS,
    click.option(
        "--seed", default=0, show_default=True, help="Breaks ties between equally good nodes."
    ),
    click.option(
        "--runs",
        type=click.IntRange(min=1),
        default=20,
        show_default=True,
        help="How many seeded runs the checks that sample make. Placement itself is one run.",
    ),
    *OUTPUT_OPTIONS,
)


def limit_options(command: Command) -> Command:
    limits = {"--max-cpu": ("CPU", "none"), "--max-memory": ("memory", "90%")}
    for name, (resource, default) in limits.items():
        text = f"How much of a node's {resource} its pods may request.  [default: {default}]"
        command = click.option(name, metavar="PERCENT", callback=read_share, help=text)(command)
    return command


def read_share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """Reads `85%`, and also `85` and `0.85`."""
    if text is None:
        return None
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = 0
    share = number / 100 if text.endswith("%") or number > 1 else number
    if not 0 < share <= 1:
        raise click.BadParameter(f"{text!r} is not a percentage such as 85%")
    return share


def split_commas(values: Iterable[str]) -> list[str]:
    """The items of a repeatable option that also takes `a,b`."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


@contextmanager
def signals_as_exceptions() -> Iterator[None]:
    """For code that uses sockets or must clean up, where a signal's default action will not do.

    Inside, Ctrl-C and a broken pipe or socket raise. If that is not caught, the signal then ends
    the process as it would have.
    """
    handlers: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
    if sys.platform != "win32":
        handlers[signal.SIGPIPE] = signal.SIG_IGN
    try:
        with ExitStack() as restore:
            for number, handler in handlers.items():
                if signal.getsignal(number) is signal.SIG_DFL:
                    restore.callback(signal.signal, number, signal.signal(number, handler))
            yield
    except (KeyboardInterrupt, BrokenPipeError) as error:
        number = signal.SIGINT if isinstance(error, KeyboardInterrupt) else _SIGPIPE
        if sys.platform != "win32":
            signal.raise_signal(number)
        sys.exit(128 + number)


@contextmanager
def progress_line() -> Iterator[Callable[[str, int, int], None]]:
    """A terminal gets one line that is rewritten; a log gets a new line now and then."""
    on_terminal = sys.stderr.isatty()
    interval = 0.2 if on_terminal else 10.0
    due = first_due = time.monotonic() + (_QUIET_SECONDS if on_terminal else interval)

    def show(work: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + interval
            text = f"bayplan: {work}" + (f", {done:,} of {total:,}" if total > 1 else "")
            sys.stderr.write(f"{_CLEAR_LINE}{text}" if on_terminal else f"{text}\n")
            sys.stderr.flush()

    try:
        yield show
    finally:
        # It may have been a worker process that wrote the line.
        if on_terminal and time.monotonic() >= first_due:
            sys.stderr.write(_CLEAR_LINE)
