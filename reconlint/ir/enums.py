"""Enumerations for the hot paths."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from enum import Enum as Enum
    from enum import auto as auto
else:
    auto = object

    class Enum:
        """On Python 3.11, getting or hashing a member of the standard one takes five times as long."""

        def __init__(self, name: str) -> None:
            self.name = name

        def __init_subclass__(cls) -> None:
            for name in [name for name, value in vars(cls).items() if type(value) is auto]:
                setattr(cls, name, cls(name))

        def __repr__(self) -> str:
            return f"{type(self).__name__}.{self.name}"
