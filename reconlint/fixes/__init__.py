"""Patches for the findings that have one plainly right cure. `apply` is the entry point."""

from typing import Final

FIXABLE: Final = frozenset(
    "notfound-as-error notfound-blocks-cleanup notfound-fallthrough requeue-with-error status-not-persisted".split()
)
