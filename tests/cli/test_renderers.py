"""Each format, on findings that are made by hand."""

import json
from importlib import import_module
from pathlib import Path

import pytest

from reconlint.findings.model import Finding, Step
from reconlint.findings.result import Entry, Result, RuleInfo
from reconlint.ir.source import Region
from reconlint.output import FORMATS, github, summary, text
from reconlint.output.excerpt import MAX_WIDTH
from scratch import commands_in, sarif_errors


class SomeRule(RuleInfo):
    page = "## What it does\nFinds\nit.\n\n## Why it is bad\nCost."


INFO = SomeRule("some-rule", "notfound", "error", "One sentence.")


def step(line, source, marked, label="here", path="a.go"):
    column = source.index(marked) + 1
    return Step(Region(path, line, column, line, column + len(marked)), label, source)


def finding(*steps, message="it breaks", remedy="mend it", severity="error"):
    return Finding(INFO.name, severity, "default", message, remedy, steps[-1], steps)


def result(*findings, root=None):
    root = root or Path.cwd()
    entries = tuple(Entry(one, root, root, f"print{index}") for index, one in enumerate(findings))
    return Result(entries, files=2, controllers=1, rules=(INFO,))


def render(form, *findings, **options):
    return import_module(f"reconlint.output.{form}").render(result(*findings, **options))


def test_text_draws_the_trace():
    one = finding(
        step(49, "\tif err := r.Get(ctx); err != nil {", "r.Get", "gives NotFound"),
        step(50, "\t\tif IsNotFound(err) {", "IsNotFound(err)", "does not return"),
        step(58, "\t\treturn err", "return err", "still NotFound"),
    )
    assert render("text", one).splitlines() == [
        "error[some-rule]: it breaks",
        "  --> a.go:58:3",
        "   |",
        "49 |     if err := r.Get(ctx); err != nil {",
        "   |               ----- gives NotFound",
        "50 |         if IsNotFound(err) {",
        "   |            --------------- does not return",
        "...",
        "58 |         return err",
        "   |         ^^^^^^^^^^ still NotFound",
        "   = help: mend it",
        "",
        "Found 1 error. Analysed 2 files and 1 controller.",
    ]


def test_text_names_each_file_and_prints_a_shared_line_once():
    one = finding(
        step(120, "f(x)", "x", "first", "b.go"), step(3, "g(y)", "y", "second"), step(3, "g(y)", "g", "third")
    )
    assert text.describe(one).splitlines()[1:-1] == [
        "   --> a.go:3:1",
        "    |",
        "    in b.go:120:3",
        "    |",
        "120 | f(x)",
        "    |   - first",
        "    |",
        "    in a.go:3:3",
        "    |",
        "  3 | g(y)",
        "    |   - second",
        "    | ^ third",
    ]


@pytest.mark.parametrize(
    ("before", "columns"),
    [("é ", 2), ("e\u0301 ", 2), ("日本 ", 5), ("😀 ", 3), ("ab\t", 4), ("日\t", 4), ("\x1b ", 5), ("##[ ", 5)],
)
def test_marks_stay_under_their_code(before, columns):
    marks = text.describe(finding(step(1, f"{before}語x = 1", "語x"))).splitlines()[4]
    assert marks == f"   | {' ' * columns}^^^ here"


def test_a_long_line_is_trimmed_around_the_marks():
    source, marks = text.describe(finding(step(1, f"{'a' * 9000} bug {'z' * 9000}", "bug"))).splitlines()[3:5]
    assert source.index("bug") == marks.index("^^^")
    assert source.startswith(" 1 | ...a")
    assert source.endswith("z...")
    assert len(source) < MAX_WIDTH + 15


def test_a_region_of_several_lines_is_marked_on_its_first():
    one = finding(Step(Region("a.go", 4, 2, 9, 1), "here", "\tcall(a,"))
    assert "   |     ^^^^^^^ here" in render("text", one)
    assert "line=4,endLine=4,col=2,endColumn=9," in render("github", one)
    assert json.loads(render("json", one))["findings"][0]["end_line"] == 9


def test_a_finding_without_source_has_no_excerpt():
    lines = text.describe(finding(Step(Region("a.go", 1, 1, 1, 1), "", ""))).splitlines()
    assert lines == ["error[some-rule]: it breaks", "  --> a.go:1:1", "   = help: mend it"]


HOSTILE = "::error::x\n::stop-commands::y\r ##[group]z ##vso[task] \x1b[2J\x9b\u202e\u2028::warning::w </pre>[a](b)"


def hostile():
    return finding(
        step(1, HOSTILE, "x", HOSTILE, f"{HOSTILE}.py"),
        step(2, HOSTILE, "x", HOSTILE, f" {HOSTILE}.go"),
        message=HOSTILE,
        remedy=HOSTILE,
    )


@pytest.mark.parametrize("form", FORMATS)
def test_no_format_lets_text_become_a_command(form):
    output = render(form, hostile())
    commands = commands_in(output)
    assert len(commands) == (1 if form == "github" else 0)
    assert all(line.startswith("::error file=") and "##[" not in line for line in commands)
    assert "##vso[" not in output
    assert all(line.isprintable() for line in output.split("\n"))


def test_json_keeps_the_exact_text():
    assert json.loads(render("json", hostile()))["findings"][0]["trace"][0]["text"] == HOSTILE


@pytest.mark.parametrize("form", FORMATS)
def test_a_name_that_is_not_utf8_can_be_written(form):
    assert b"caf" in render(form, finding(step(1, "x", "x", path="caf\udce9.go"))).encode()


def test_the_job_summary_holds_no_markup_from_the_project():
    heading, _, block = github.job_summary(result(hostile())).partition("<pre>")
    assert heading == "## reconlint\n\nFound 1 error. Analysed 2 files and 1 controller.\n\n"
    assert block.endswith("</pre>\n\n")
    assert block.count("<") == 1


def test_annotations_escape_their_properties_and_carry_trace_and_remedy():
    one = finding(step(7, "é x", "x", "100% sure", "a,b:c%.go"))
    assert render("github", one).splitlines()[0] == (
        "::error file=a%2Cb%3Ac%25.go,line=7,endLine=7,col=3,endColumn=4,title=reconlint (some-rule)"
        "::it breaks%0Ahelp: mend it%0A1. a,b:c%25.go line 7: 100%25 sure"
    )


def test_the_log_and_the_summary_hold_more_than_ten_findings():
    many = [finding(step(line, "x", "x")) for line in range(1, 26)]
    log = render("github", *many)
    assert log.count("error[some-rule]") == github.job_summary(result(*many)).count("error[some-rule]") == 25
    assert "GitHub shows 10 annotations" in log


def test_the_job_summary_stops_at_its_limit_and_says_so():
    markdown = github.job_summary(result(*[finding(step(1, "x", "x"))] * 100), room=2000)
    assert f"{100 - markdown.count('<pre>')} more did not fit" in markdown
    assert len(markdown) < 2100


def test_sarif_follows_the_schema():
    steps = step(1, "a", "a", "first", "b.go"), step(2, "😀 x", "x", "second", "dir é/#1.go")
    document = json.loads(render("sarif", finding(*steps), hostile()))
    assert sarif_errors(document) == []
    (run,) = document["runs"]
    (rule,) = run["tool"]["driver"]["rules"]
    assert (rule["fullDescription"]["text"], rule["help"]["text"]) == ("Finds it.", INFO.page)
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "dir%20%C3%A9/%231.go"
    assert (run["columnKind"], place["region"]["startColumn"]) == ("unicodeCodePoints", 3)
    flow = run["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [one["location"]["message"]["text"] for one in flow] == ["first", "second"]

    run["results"][0]["level"] = "fatal"
    assert sarif_errors(document)


def test_an_empty_sarif_report_follows_the_schema():
    assert sarif_errors(json.loads(import_module("reconlint.output.sarif").render(Result()))) == []


def test_gitlab_and_concise():
    one = finding(step(7, " x", "x"), severity="warning")
    assert render("concise", one) == "a.go:7:2: warning: it breaks [some-rule]\n"
    assert json.loads(render("gitlab", one)) == [
        {
            "description": "it breaks. Help: mend it",
            "check_name": "some-rule",
            "fingerprint": "print0",
            "severity": "minor",
            "location": {"path": "a.go", "lines": {"begin": 7}},
        }
    ]


@pytest.mark.parametrize(
    ("counts", "start"),
    [
        ({}, "Nothing was analysed"),
        ({"files": 3}, "Analysed 3 files, but no controller was found"),
        ({"files": 3, "controllers": 1}, "No findings. Analysed 3 files and 1 controller."),
        ({"files": 1, "controllers": 1, "known": 2}, "No new findings."),
    ],
)
def test_only_a_run_that_saw_a_controller_is_called_clean(counts, start):
    assert summary.headline(Result(**counts)).startswith(start)
