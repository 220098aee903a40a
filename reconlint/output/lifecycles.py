"""The formats of `reconlint show`. docs/cli.md lists the fields of the JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from reconlint import __version__
from reconlint.ir.lifecycle import Code, Gap, Lifecycle, Resource, Survey
from reconlint.output.safe import harmless, printable, to_json
from reconlint.output.summary import count

# Mermaid finds `direction TB`, HTML, Markdown and icons even between quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w ./,()-]|_|(?<=direction) |(?<=www)\.")


def text(survey: Survey) -> str:
    lines = [line for lifecycle in survey.controllers for line in (*_paragraph(lifecycle), "")]
    return "".join(f"{harmless(line)}\n" for line in lines) + summary(survey)


def summary(survey: Survey) -> str:
    lifecycles = survey.controllers
    total = (
        f"Understood {sum(lifecycle.understood for lifecycle in lifecycles)} of {count(len(lifecycles), 'controller')}."
    )
    lines = [*(f"note: {note}" for note in survey.notes), total if lifecycles else "No controller was found."]
    return "".join(f"{harmless(line)}\n" for line in lines)


def json(survey: Survey) -> str:
    controllers = [
        {**lifecycle.handlers[0]._asdict(), "understood": lifecycle.understood, **_plain(lifecycle)}
        for lifecycle in survey.controllers
    ]
    return to_json({"version": __version__, "controllers": controllers, "notes": survey.notes})


def mermaid(survey: Survey) -> str:
    lines = [line for number, lifecycle in enumerate(survey.controllers) for line in _diagram(f"c{number}", lifecycle)]
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines or ['none["No controller was found"]'])


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(part) for name, part in value._asdict().items() if name != "files"}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _paragraph(lifecycle: Lifecycle) -> Iterator[str]:
    yield _code(lifecycle.handlers[0])
    sections = {
        "kind": [lifecycle.kind or "unknown"],
        "framework": [lifecycle.framework or "unknown"],
        "handlers": list(map(_code, lifecycle.handlers)) if lifecycle.handlers[1:] else [],
        "finalizers": lifecycle.finalizers or ["none seen"],
        "creates": [line for resource in lifecycle.resources for line in _resource(resource)],
        "status": list(map(_code, lifecycle.status_writes)) or ["no write seen"],
        "understood": ["yes" if lifecycle.understood else "no"],
        "stops": [f"{_gap(gap)} ({gap.at.path}:{gap.at.line})" for gap in lifecycle.gaps],
        "unread": [
            line for call, entry in lifecycle.unread for line in (_code(call), f"  if it does so, [vocabulary] {entry}")
        ],
    }
    for heading, lines in sections.items():
        yield from (f"  {'' if index else heading:<12}{line}" for index, line in enumerate(lines))


def _resource(resource: Resource) -> Iterator[str]:
    yield f"{_noun(resource)}, by {_code(resource.created_by)}"
    if resource.id_field:
        yield f"  its ID is kept in {resource.id_field}"
    yield f"  deleted by {_code(resource.deleted_by)}" if resource.deleted_by else "  no delete seen"


def _noun(resource: Resource) -> str:
    return "an external resource" if resource.external else "a Kubernetes object"


def _gap(gap: Gap) -> str:
    return f"{gap.cause}; `check` reports {gap.explained_by}" if gap.explained_by else gap.cause


def _code(code: Code) -> str:
    return f"{code.name} ({code.path}:{code.line})"


def _diagram(prefix: str, lifecycle: Lifecycle) -> Iterator[str]:
    """The steps of a lifecycle in a row. A dotted arrow leads to where it could not be followed."""
    stops = {gap.stage for gap in lifecycle.gaps}
    finalizers = ", ".join(lifecycle.finalizers)
    steps = [("analysis", f"new {lifecycle.kind or 'object'}")]
    steps += [("add", f"add {finalizers}")] if finalizers else []
    for resource in lifecycle.resources:
        steps.append(("", f"{resource.created_by.name} creates {_noun(resource)}"))
        steps += [("", f"keep its ID in {resource.id_field}")] if resource.id_field else []
    steps += [("", "write status")] if lifecycle.status_writes else []
    steps.append(("delete", "the user deletes the object"))
    deletes = dict.fromkeys(resource.deleted_by.name for resource in lifecycle.resources if resource.deleted_by)
    steps += [("", f"clean up with {name}") for name in deletes]
    steps += [("release", f"remove {finalizers}")] if finalizers else []
    steps += [] if stops & {"release", "analysis"} else [("", "the object is gone")]

    title = lifecycle.handlers[0].name + ("" if lifecycle.understood else " (not understood)")
    yield f"subgraph {prefix} [{_label(title)}]"
    yield "  direction TB"
    for number, (_, label) in enumerate(steps):
        yield f"  {f'{prefix}s{number - 1} --> ' if number else ''}{prefix}s{number}[{_label(label)}]"
    for number, gap in enumerate(lifecycle.gaps):
        source = next((index for index, (stage, _) in enumerate(steps) if stage == gap.stage), 0)
        yield f"  {prefix}s{source} -.-> {prefix}g{number}{{{{{_label(_gap(gap))}}}}}"
    yield "end"


def _label(words: str) -> str:
    return '"' + _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", printable(words)) + '"'
