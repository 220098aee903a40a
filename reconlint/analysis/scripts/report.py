"""What a rule about scripts hands back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from reconlint.analysis.scripts.execution import Place

Note: TypeAlias = tuple[Place, str]


class Report(NamedTuple):
    message: str  # what happens, and what it costs
    help: str  # one remedy
    at: Note
    trace: Sequence[Note]  # what leads to `at`, in the order that control takes
    doubt: str  # why it belongs to the strict tier, if it does
