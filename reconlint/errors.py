"""The ways in which a run fails. The command line exits 2 for each."""

from collections.abc import Iterable


class ReconlintError(Exception):
    """A wrong call or unusable input. The message names the cause."""


class InternalError(ReconlintError):
    """A fault in reconlint itself."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A question that offers the valid name nearest to `wrong`."""
    from difflib import get_close_matches

    return f"did you mean `{get_close_matches(wrong.lower(), list(valid), n=1, cutoff=0)[0]}`?"
