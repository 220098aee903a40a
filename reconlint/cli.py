"""The click commands."""

from __future__ import annotations

import sys

import click

from reconlint import __version__
from reconlint.errors import InternalError, ReconlintError


@click.group()
@click.version_option(__version__)
def main() -> None:
    """Find reconcile bugs in Kubernetes controllers written in Go and Python."""


@main.command("check")
@click.argument("paths", nargs=-1)
@click.option("--strict", is_flag=True)
@click.option("--select", multiple=True)
@click.option("--ignore", multiple=True)
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text")
def check_command(
    paths: tuple[str, ...], strict: bool, select: tuple[str, ...], ignore: tuple[str, ...], style: str
) -> None:
    """Report the bugs in PATHS."""
    from reconlint.check import check
    from reconlint.output import json, text

    try:
        result = check(
            paths or ["."],
            strict=strict,
            select=[n for v in select for n in v.split(",")],
            ignore=[n for v in ignore for n in v.split(",")],
        )
    except ReconlintError as error:
        click.echo(error.traceback if isinstance(error, InternalError) and error.traceback else error, err=True)
        sys.exit(2)
    click.echo(json.render(result) if style == "json" else text.render(result), nl=False)
    sys.exit(result.failed)
