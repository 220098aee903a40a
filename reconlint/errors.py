"""The ways in which a run fails. The command line exits 2 for each."""


class ReconlintError(Exception):
    """A wrong call or unusable input. The message names the cause."""


class InternalError(ReconlintError):
    """A fault in reconlint itself."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback
