"""The options that say how to reply, and how a reply leaves the process."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NoReturn

import click

if TYPE_CHECKING:
    from bayplan.model.results import Reply

FINDINGS = 1

OUTPUT_OPTIONS = (
    click.option(
        "-o", "--output", type=click.Choice(["text", "json"]), default="text", show_default=True
    ),
    click.option(
        "--fail-on",
        type=click.Choice(["error", "warning", "never"]),
        default="error",
        show_default=True,
        help="The least severe finding that makes the exit status 1.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="Show every row and every note."),
)


@dataclass(frozen=True)
class OutputOptions:
    output: Literal["text", "json"]
    fail_on: Literal["error", "warning", "never"]
    verbose: bool

    def finish(self, reply: "Reply") -> NoReturn:
        if self.output == "json":
            from bayplan.reports.json_report import to_json

            click.echo(to_json(reply))
        else:
            from bayplan.reports.text import print_text

            print_text(reply, sys.stdout, verbose=self.verbose)
        failed = self.fail_on != "never" and reply.has_findings(self.fail_on)
        sys.exit(FINDINGS if failed else 0)
