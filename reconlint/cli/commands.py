"""The click commands. They import the pipeline late, so that `--help` and `--version` answer at once."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from reconlint import __version__, disk
from reconlint.cli import console
from reconlint.errors import InternalError, ReconlintError, suggest
from reconlint.output import FORMATS
from reconlint.output.safe import harmless

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from reconlint.findings.result import Result

FOUND, FAILED, INTERRUPTED = 1, 2, 130
_BUILD = "compiled" if find_spec("reconlint.compiled__mypyc") else "pure Python"


class _Commands(click.Group):
    """Turns each way of failing into a short message and its exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except click.exceptions.Exit:
            raise
        except click.UsageError as error:
            # Click repeats the wrong argument, and in a hook that can be a file's name.
            raise click.UsageError(harmless(error.format_message()), error.ctx) from None
        except ReconlintError as error:
            fail(error)
        except OSError as error:
            fail(ReconlintError(str(error)))
        except Exception as error:
            import traceback

            fail(InternalError(f"{type(error).__name__}: {error}", traceback.format_exc()))


def fail(error: ReconlintError) -> NoReturn:
    lines = [f"error: {error}"]
    if isinstance(error, InternalError):
        lines = [f"internal error: {error}"]
        if os.environ.get("RECONLINT_DEBUG") == "1":
            lines = [*error.traceback.splitlines(), *lines]
        else:
            lines.append("This is a fault in reconlint. Please report it, with the output under RECONLINT_DEBUG=1.")
    console.write("".join(f"{harmless(line)}\n" for line in lines), err=True)
    sys.exit(FAILED)


def _names(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    names = [name for value in values for name in value.replace(",", " ").split()]
    if values and not names:
        raise click.BadParameter("it names no rule")
    return names


def _complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Rule names for `explain`. An option also takes families, and a list with commas."""
    from click.shell_completion import CompletionItem

    from reconlint.run.catalogue import catalogue

    names = {rule.name: rule.summary for rule in catalogue().values()}
    before, comma = "", ""
    if isinstance(parameter, click.Option):
        names |= {rule.family: "Every rule of this family." for rule in catalogue().values() if rule.family}
        before, comma, _ = typed.rpartition(",")
    offers = {before + comma + name: names[name] for name in sorted(names) if name not in before.split(",")}
    return [CompletionItem(offer, help=summary) for offer, summary in offers.items() if offer.startswith(typed)]


_RULES: dict[str, Any] = {"multiple": True, "callback": _names, "metavar": "RULES", "shell_complete": _complete}


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="reconlint", message=f"%(prog)s %(version)s ({_BUILD})")
def main() -> None:
    """Find reconcile bugs in Kubernetes controllers written in Go and Python."""


@main.command("check")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option("--strict/--no-strict", default=None, help="Also report findings that are less certain.")
@click.option("--select", **_RULES, help="Run only these rules or families.")
@click.option("--ignore", **_RULES, help="Leave out these rules or families.")
@click.option(
    "--fail-on",
    type=click.Choice(["warning", "error", "never"]),
    help="The least severity that gives exit code 1.  [default: warning]",
)
@click.option("--format", "form", type=click.Choice(FORMATS), help="[default: text, or github in GitHub Actions]")
@click.option(
    "--output-file",
    type=click.Path(dir_okay=False, readable=False),
    help="Write --format to this file, and print the default format as well.",
)
@click.option("--fix", is_flag=True, help="Apply the fixes that are plainly right, and report what is left.")
@click.option("--diff", is_flag=True, help="Print those fixes as a patch, and change nothing.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule, in place of listing them.")
@click.option("--since", metavar="REF", help="Report only what the merge base with this git ref did not have.")
@click.option("--baseline", type=click.Path(), metavar="FILE", help="Report only what this baseline does not hold.")
@click.option("--no-baseline", is_flag=True, help="Do not use the baseline that the configuration names.")
@click.option("--write-baseline", type=click.Path(), metavar="FILE", help="Record the findings as a baseline.")
@click.option("--config", type=click.Path(), metavar="FILE", help="Use this configuration, and none of the project's.")
@click.option("--cache/--no-cache", default=True, help="Reuse earlier runs' results.  [default: on]")
@click.option("--jobs", "-j", type=int, metavar="N", help="Use at most N processes.  [default: the cores, up to 4]")
def check_command(
    paths: tuple[str, ...],
    form: str | None,
    output_file: str | None,
    no_baseline: bool,
    statistics: bool,
    diff: bool,
    **options: Any,
) -> None:
    """Report the bugs in each PATH, or in the working directory.

    The rest of the project is read as needed, so a finding in another file is reported too if it depends on a PATH.
    RULES are separated by commas.

    Exits 0 if nothing is at or above --fail-on, 1 if something is, and 2 if the run could not be done.
    """
    from reconlint.check import check
    from reconlint.run.overwriting import refuse_report_file

    if no_baseline:
        if options["baseline"]:
            raise click.UsageError("--baseline and --no-baseline contradict each other")
        options["baseline"] = False
    if output_file == "-":
        output_file = None
    if diff and (form or output_file or statistics or options["fix"] or options["write_baseline"]):
        raise click.UsageError("--diff only prints a patch; leave out the options that write or format something else")
    if statistics and form not in (None, "text", "json") and not output_file:
        raise click.UsageError(f"--statistics prints text or json; add --output-file to get {form} as well")
    if output_file:
        refuse_report_file(Path(output_file), [options[name] for name in ("baseline", "write_baseline", "config")])
    with console.progress() as progress:
        shows_fixes = diff or (form in ("json", "sarif") and bool(output_file or not statistics))
        result = check(paths or ".", progress=progress, suggest_fixes=shows_fixes, **options)

    default = "github" if os.environ.get("GITHUB_ACTIONS") == "true" else "text"
    if output_file:
        disk.replace_text(Path(output_file), _render(form or "text", result))
        form = None
    if diff:
        _show_diff(result)
    elif statistics:
        console.write(_render("statistics", result, as_json=form == "json"))
        if form == "json":
            console.write(_render("summary", result), err=True)
    else:
        _show(form or default, result)
    sys.exit(FOUND if result.failed else 0)


def _render(form: str, result: Result, **options: bool) -> str:
    return str(import_module(f"reconlint.output.{form}").render(result, **options))


def _show_diff(result: Result) -> None:
    from reconlint.output import diff, summary

    console.write(diff.render(result) if console.is_displayed() else diff.exact(result))
    fixable = sum(patch.findings for patch in result.patches)
    console.write(f"{summary.render(result)}--fix would fix {summary.count(fixable, 'finding')}.\n", err=True)


def _show(form: str, result: Result) -> None:
    console.write(_render(form, result, colour=console.wants_colour()) if form == "text" else _render(form, result))
    if form in ("concise", "sarif", "gitlab"):
        # Their readers expect findings alone, but an empty list must not pass for a clean run.
        console.write(_render("summary", result), err=True)
    if form == "github" and (job_summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        from reconlint.output import github

        used = os.path.getsize(job_summary) if os.path.exists(job_summary) else 0
        try:
            disk.append_text(Path(job_summary), github.job_summary(result, github.MAX_SUMMARY_BYTES - used))
        except ReconlintError as error:  # as in a container, which may see the variable but not the file
            console.write(f"note: no job summary: {harmless(str(error))}\n", err=True)


@main.command("show")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option("--format", "form", type=click.Choice(["text", "json", "mermaid"]), default="text", show_default=True)
@click.option("--config", type=click.Path(), metavar="FILE", help="Use this configuration, and none of the project's.")
@click.option("--cache/--no-cache", default=True, help="Reuse earlier runs' results.  [default: on]")
def show_command(paths: tuple[str, ...], form: str, config: str | None, cache: bool) -> None:
    """Show what was understood of each controller in each PATH.

    That is its finalizers, what it creates and deletes, where it writes status, and where the analysis stopped.
    """
    from reconlint.output import lifecycles
    from reconlint.run.survey import survey

    with console.progress() as progress:
        found = survey(paths or ["."], config, cache, progress)
    console.write(getattr(lifecycles, form)(found))
    if form == "mermaid":
        console.write(lifecycles.summary(found), err=True)


@main.command("server")
@click.option("--strict/--no-strict", default=None, help="Also report findings that are less certain.")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # VS Code's client library adds it
def server_command(strict: bool | None) -> None:
    """Run the language server, on standard input and output."""
    from importlib.util import find_spec

    if not find_spec("pygls"):
        raise ReconlintError("the language server needs pygls; install reconlint with its extra, as `reconlint[lsp]`")
    from reconlint.cli.server import serve

    serve(strict)


@main.command("rules")
def rules_command() -> None:
    """List the rules."""
    from reconlint.run.catalogue import catalogue

    rows = [("RULE", "FAMILY", "SEVERITY", "RUNS", "SUMMARY")]
    rows += [
        (rule.name, rule.family or "-", rule.severity, "strict" if rule.strict_only else "default", rule.summary)
        for rule in catalogue().values()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    console.write("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows))


@main.command("explain")
@click.argument("name", metavar="RULE", shell_complete=_complete)
def explain_command(name: str) -> None:
    """Show what RULE finds, why it matters, and how to fix it."""
    from reconlint.run.catalogue import catalogue, expand

    if name not in catalogue():
        if name and (family := expand([name])):
            raise ReconlintError(f"`{name}` is a family; its rules are {', '.join(sorted(family))}")
        raise ReconlintError(f"no rule is called `{name}`; {suggest(name, catalogue())}")
    rule = catalogue()[name]
    facts = f"Severity: {rule.severity}. " + (
        "Runs with --strict, or by name." if rule.strict_only else "On by default."
    )
    console.write(f"# {rule.name}\n\n{rule.summary}\n\n{facts}\n\n{rule.page.strip()}\n")
