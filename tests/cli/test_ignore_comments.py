import pytest

from scratch import (
    GO_BUG,
    GO_FIXED,
    GO_LINE,
    GO_PATH,
    GO_RETURN,
    PYTHON_BUG,
    PYTHON_PATH,
    RULE,
    WITH_CLEANUP_RULES,
    found,
    report,
)

IGNORE = f"//reconlint:ignore {RULE} the cache lags"


def above(comment, source=GO_BUG):
    return source.replace(GO_RETURN, f"\t\t{comment}\n{GO_RETURN}")


def beside(comment, source=GO_BUG):
    return source.replace(GO_RETURN, f"{GO_RETURN.rstrip()} {comment}\n")


@pytest.mark.parametrize(
    ("path", "source"),
    [
        (GO_PATH, above(IGNORE)),
        (GO_PATH, beside(IGNORE)),
        (GO_PATH, above(IGNORE.replace("//", "// ")).replace("\n", "\r\n")),
        (PYTHON_PATH, PYTHON_BUG.replace("raise", f"raise  # noqa: B904  # reconlint:ignore {RULE} café")),
        (PYTHON_PATH, PYTHON_BUG.replace("raise", f"# reconlint:ignore {RULE} -- on purpose\n        raise")),
    ],
)
def test_a_comment_hides_its_finding(project, path, source):
    project.write(path, source)
    output = report()
    assert (output["findings"], output["summary"]["ignored"]) == ([], 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (above(f"//reconlint:ignore {RULE}"), "gives no reason"),
        (above(f"//reconlint:ignore {RULE} --"), "gives no reason"),
        (above("//reconlint:ignore"), "names no rule"),
        (above("//reconlint:ignore notfound-fallthru why"), f"did you mean `{RULE}`?"),
        (above(f"//reconlint:disable {RULE} why"), "did you mean `reconlint:ignore`?"),
        (above("//reconlint:ignore notfound-as-error why"), "hides no `notfound-as-error` finding"),
        (above(f"{IGNORE}\n"), "hides no"),
        (GO_BUG.replace(f"}}\n{GO_RETURN}", f"}} {IGNORE}\n{GO_RETURN}"), "hides no"),
    ],
)
def test_a_bad_comment_is_reported_and_hides_nothing(project, source, message):
    project.write(GO_PATH, source)
    bad, bug = report()["findings"]
    assert (bad["rule"], bug["rule"]) == ("bad-ignore", RULE)
    assert message in bad["message"]


def test_each_rule_of_a_list_must_hide_something(project):
    project.write(GO_PATH, above(f"//reconlint:ignore notfound-as-error,{RULE} why"))
    assert found() == [("bad-ignore", GO_PATH, GO_LINE)]


def test_a_comment_is_not_judged_when_its_rule_did_not_run(project):
    project.write(GO_PATH, above(IGNORE, GO_FIXED))
    assert found() == found("--select", RULE) == [("bad-ignore", GO_PATH, GO_LINE + 1)]
    assert found("--ignore", RULE) == found("--select", "finalizer") == found("--ignore", "bad-ignore") == []


@pytest.mark.parametrize(
    "text", [f'_ = "{IGNORE}"', "// reconlint: a note in prose", f"// Write `{IGNORE}` to hide it."]
)
def test_strings_and_prose_are_not_directives(project, text):
    project.write(GO_PATH, above(text))
    assert found() == [(RULE, GO_PATH, GO_LINE + 1)]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        (GO_PATH, above(f"{IGNORE},\n\t\t// so a retry is wanted")),
        (GO_PATH, above(f"{IGNORE}\n\t\t//nolint:wrapcheck")),
        (GO_PATH, above(f"{IGNORE}\n\t\t/* and\n\t\t more */\n\t\t//").replace("\n", "\r\n")),
        (GO_PATH, above(f"//reconlint:ignore {RULE}\n\t\t// the cache lags")),
        (PYTHON_PATH, PYTHON_BUG.replace("raise", f"# reconlint:ignore {RULE} on\n        # purpose\n        raise")),
    ],
)
def test_a_comment_reaches_past_the_comments_under_it(project, path, source):
    project.write(path, source)
    output = report()
    assert (output["findings"], output["summary"]["ignored"]) == ([], 1)


def test_another_tools_directive_is_no_reason(project):
    project.write(GO_PATH, above(f"//reconlint:ignore {RULE}\n\t\t//nolint:wrapcheck"))
    assert [rule for rule, _, _ in found()] == ["bad-ignore", RULE]


SHARED = """\
import kopf
import requests


def remove(path, logger):
    try:
        requests.delete("https://api.example.com/" + path).raise_for_status()
    except Exception as error:
        logger.error("cannot delete: %s", error)


@kopf.on.delete("example.com", "v1", "users")
def on_user(name, logger, **_):
    remove("users/" + name, logger)


@kopf.on.delete("example.com", "v1", "groups")
def on_group(name, logger, **_):
    remove("groups/" + name, logger)
"""


def test_a_comment_can_speak_for_one_of_the_controllers_that_share_a_line(project):
    def controllers(line, names):
        lines = SHARED.split("\n")
        lines[line - 1] += f"  # reconlint:ignore {names} see the ticket"
        project.write(PYTHON_PATH, "\n".join(lines))
        return [finding["controller"] for finding in report()["findings"]]

    project.write(".reconlint.toml", WITH_CLEANUP_RULES)
    project.write(PYTHON_PATH, SHARED)
    first, second = report()["findings"]
    rule, line = first["rule"], first["line"]
    assert (second["rule"], second["line"]) == (rule, line)
    assert first["message"] != second["message"]
    assert controllers(line, rule) == []
    assert controllers(line, f"{rule}@on_user") == ["on_group"]
    assert controllers(SHARED.count("\n"), rule) == ["on_user"]
