"""What a call can mean."""

from __future__ import annotations

from enum import Enum, auto
from typing import Final, NamedTuple


class Kind:
    """Kinds of event. They are plain bits, because sets of them are tested at every instruction."""

    READ: Final = 1 << 0
    LIST: Final = 1 << 1
    CREATE: Final = 1 << 2
    DELETE: Final = 1 << 3
    WRITE: Final = 1 << 4  # saves metadata and spec, or updates something external
    STATUS_WRITE: Final = 1 << 5
    REMOTE: Final = 1 << 6  # leaves the process, to an unknown effect: a request, a query, a command
    STATUS_CHANGE: Final = 1 << 7
    FINALIZER_ADD: Final = 1 << 8
    FINALIZER_REMOVE: Final = 1 << 9
    FINALIZERS_REPLACED: Final = 1 << 10
    WARNING: Final = 1 << 11
    COPY: Final = 1 << 12  # `object` is a new buffer, or a status, filled from `source`
    ESCAPE: Final = 1 << 13  # `object` goes to code that cannot be read
    WAIT: Final = 1 << 14
    OWNED: Final = 1 << 15  # `object` is given an owner reference

    FALLIBLE: Final = READ | LIST | CREATE | DELETE | WRITE | STATUS_WRITE | REMOTE
    ANY_WRITE: Final = WRITE | STATUS_WRITE
    REMOVAL: Final = FINALIZER_REMOVE | FINALIZERS_REPLACED
    FINALIZER: Final = FINALIZER_ADD | REMOVAL


class Effect(Enum):
    """What a call's result is, as far as branches care."""

    UNKNOWN = auto()
    OBSERVES = auto()  # logs or measures its arguments, and keeps nothing
    NEW_ERROR = auto()  # never nil; hides its arguments unless the format has %w
    WRAPS = auto()  # nil for nil, and NotFound shows through
    HIDES = auto()  # nil for nil, but NotFound does not show through
    TERMINAL = auto()  # wraps, and the framework will not retry
    TESTS_NOTFOUND = auto()
    TESTS_FINAL = auto()  # true only for errors which prove that the request did nothing
    TESTS_OTHER = auto()  # true for one kind of error that is not NotFound
    IGNORES_NOTFOUND = auto()
    MATCHES = auto()  # compares an error or its text with the other argument
    TESTS_DELETING = auto()
    TESTS_FINALIZER = auto()
    CHANGES_FINALIZER = auto()  # returns whether it changed anything
    IS_ZERO = auto()
    EXITS = auto()
    SAME = auto()  # returns its subject, or a view of it
    APPLIES = auto()  # calls its subject with the arguments that follow
    RETRIES = auto()  # runs its callback and returns what that does
    POLLS = auto()  # runs its callback until that answers true or fails
    MUTATES = auto()  # runs its callback, then has its events


# Where a call's subject is, besides an argument's position.
RECEIVER = -1
RESULT = -2
MADE_WITH = -3  # the first argument of the call that made the receiver
NOWHERE = -4


class Meaning(NamedTuple):
    kind: int = 0  # one event for each bit
    subject: int = NOWHERE  # the object that it acts on
    detail: int = NOWHERE  # a read's key, a finalizer's name, a patch, a copy's source
    effect: Effect = Effect.UNKNOWN
    external: bool = False  # neither Kubernetes nor in this process
    saved: bool = False  # a change that reaches the server with no further write
    absorbs: bool = False  # NotFound is not an error here
    cached: bool = False  # fails with nothing but NotFound
    refreshes: bool = False  # success replaces the subject in memory
    guessed: bool = False  # only the words of its name say so


INERT = Meaning()
