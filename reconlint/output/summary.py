"""The sentences that close a run."""

from __future__ import annotations

from reconlint.findings.result import Result
from reconlint.output.safe import harmless


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def headline(result: Result) -> str:
    severities = [entry.finding.severity for entry in result.entries]
    found = " and ".join(count(severities.count(kind), kind) for kind in ("error", "warning") if kind in severities)
    if not result.files:
        nothing = "Nothing was analysed: no Go or Python source, and no script that runs kpt, was selected."
        skipped = "Tests and vendored, ignored, excluded or generated files are skipped."
        return f"Found {found}. Nothing was analysed." if found else f"{nothing} {skipped}"
    files = count(result.files, "file")
    if result.controllers:
        nothing = f"No {'other ' if result.fixed else ''}{'new ' if result.known else ''}findings."
        controllers = count(result.controllers, "controller")
        sentences = [f"Found {found}." if found else nothing, f"Analysed {files} and {controllers}."]
        if result.not_understood:
            sentences.append(f"{count(result.not_understood, 'controller')} not understood: see `reconlint show`.")
    else:
        sentences = [f"Found {found}."] if found else []
        sentences.append(f"Analysed {files}, but no controller was found there.")
    if result.fixed:
        sentences.insert(0, f"Fixed {count(result.fixed, 'finding')}.")
    hidden = [f"{result.known} already known"] if result.known else []
    hidden += [f"{result.ignored} ignored by comment"] if result.ignored else []
    if hidden:
        sentences.append(f"Not shown: {', '.join(hidden)}.")
    return " ".join(sentences)


def render(result: Result) -> str:
    return "".join(f"note: {harmless(note)}\n" for note in result.notes) + headline(result) + "\n"
