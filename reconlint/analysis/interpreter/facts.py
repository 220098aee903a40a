"""What is known about a value on one path. `None` stands for a value about which nothing is known."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from enum import IntEnum
from typing import Final, NamedTuple


class Taint:
    """Where a value comes from. These are plain bits, because they are tested at every instruction."""

    FAILURE: Final = 1  # the injected fault's error, or something made from it
    DECIDED: Final = 2  # it has this value only because of the fault
    EMPTY: Final = 4  # a result of the call that failed
    RESOURCE: Final = 8  # it came from the external resource under study, as its ID does
    MISSING: Final = 16  # it came from a field of the reconciled object that is not yet set
    KEEP: Final = 32  # part of the World
    CLOCK: Final = 64
    SECONDS: Final = 128  # the clock, in whole seconds
    RANDOM: Final = 256

    FAULT: Final = FAILURE | DECIDED | EMPTY
    FRESH: Final = CLOCK | SECONDS | RANDOM
    DATA: Final = FAILURE | DECIDED | RESOURCE | MISSING | FRESH  # these pass to whatever is made from the value
    KEYED: Final = FAULT | RESOURCE | MISSING | KEEP  # states that differ in these are not merged


class Cause(IntEnum):
    MADE = 0  # by the code itself
    NOT_FOUND = 1
    FAILED = 2  # a request failed in any other way


class Form(IntEnum):
    ITSELF = 0  # or wrapped so that tests see through
    HIDDEN = 1  # another error that only quotes it
    DETAIL = 2  # no error, but its text, its code or the response that came with it


class Retry(IntEnum):
    """What an error asks of the framework."""

    BACKOFF = 0
    NEVER = 1
    QUIETLY = 2  # a requeue that is spelled as an error
    SUCCESS = 3  # a success that is spelled as an error


class Test(IntEnum):
    """What a condition asks about an error."""

    NONE = 0
    FAILED = 1  # whether there is one
    NOT_FOUND = 2
    SPECIFIC = 3  # whether it is of one other class
    FINAL = 4  # whether it is of a class which proves that the request did nothing
    TRANSIENT = 5  # whether it is of no such class
    UNREADABLE = 6
    UNCHANGED = 7  # not about an error: whether the reconciled object equals an earlier copy


class Error(NamedTuple):
    cause: Cause
    form: Form = Form.ITSELF
    names: tuple[str, ...] = ()  # its Python classes, or its Go type or sentinel
    external: bool = False  # it is not the API server's, so any library's spelling of its cause may match it
    retry: Retry = Retry.BACKOFF


class Cell:
    """A place in the heap. It also stands for the unknown value there, so that a repeated test agrees with itself."""

    def __init__(
        self, name: Hashable, test: Test = Test.NONE, negates: Cell | None = None, is_vital: bool = False
    ) -> None:
        self.is_vital = is_vital  # states that differ here are never merged, however many there are
        self.name = name
        self.test = test  # for a question about an error
        self.negates = negates
        self._negation = negates
        self.children: dict[Hashable, Cell] = {}
        self.unknown = Fact(symbol=self)

    def child(self, name: Hashable) -> Cell:
        if name not in self.children:
            self.children[name] = Cell(name)
        return self.children[name]

    def negation(self) -> Cell:
        if self._negation is None:
            self._negation = Cell(self.name, self.test, self)
        return self._negation


class Fact(NamedTuple):
    truth: bool | None = None  # whether it is true, non-nil, non-zero or non-empty
    const: Hashable = ...  # a literal, or the `Global` that names it
    taint: int = 0
    error: Error | None = None
    fields: tuple[tuple[str, Fact], ...] = ()  # of a record. OTHER_FIELDS gives the default
    symbol: Cell | None = None
    test: Test = Test.NONE  # for the answer to a question about an error


OTHER_FIELDS: Final = "*"

UNKNOWN: Final = Fact()
SOMETHING: Final = Fact(True)
ZERO: Final = Fact(False)
NIL: Final = Fact(False, None)
TRUE: Final = Fact(True, True)
FALSE: Final = Fact(False, False)
OWN_ERROR: Final = Fact(True, error=Error(Cause.MADE))

_SOURCES_OF_A_DECISION: Final = Taint.RESOURCE | Taint.MISSING


def is_keyed(fact: Fact | None) -> bool:
    """Whether two states must stay apart if only one of them holds this."""
    return fact is not None and (fact.taint & Taint.KEYED != 0 or fact.error is not None)


def taint_of(facts: Iterable[Fact | None]) -> int:
    """The taint of something that is made from these."""
    taint = 0
    for fact in facts:
        if fact is not None:
            taint |= fact.taint
    return taint & Taint.DATA


def answer(truth: bool | None, about: Fact) -> Fact | None:
    """The result of a test on `about`, which depends on whatever that does."""
    if truth is None:
        return None
    taint = about.taint & _SOURCES_OF_A_DECISION | (Taint.DECIDED if about.taint & Taint.FAULT else 0)
    if not taint:
        return TRUE if truth else FALSE
    return Fact(truth, truth, taint, test=Test.FAILED if about.error else about.test)


def truth_of(fact: Fact | None) -> Fact | None:
    """`bool(fact)`"""
    if fact is None or fact.truth is not None:
        return fact and answer(fact.truth, fact)
    return Fact(taint=fact.taint & Taint.DECIDED, symbol=fact.symbol) if fact.symbol else None


def negate(fact: Fact | None) -> Fact | None:
    if fact is None or fact.truth is not None:
        return fact and answer(not fact.truth, fact)
    return Fact(taint=fact.taint & Taint.DECIDED, symbol=fact.symbol.negation()) if fact.symbol else None


def join(one: Fact | None, other: Fact | None) -> Fact | None:
    """What holds for both. Taint is kept if either has it."""
    if one == other:
        return one
    one, other = one or UNKNOWN, other or UNKNOWN
    if (one is UNKNOWN or other is UNKNOWN) and not (one.taint or other.taint or one.error or other.error):
        return None
    theirs = dict(other.fields)
    names = {**dict(one.fields), **theirs} if one.fields and theirs else {}
    joined = Fact(
        one.truth if one.truth is other.truth else None,
        one.const if one.const == other.const else ...,
        one.taint | other.taint,
        one.error or other.error,
        tuple([(name, join(field_of(one, name), field_of(other, name)) or UNKNOWN) for name in names]),
        one.symbol if one.symbol is other.symbol else None,
        one.test if one.test is other.test else Test.NONE,
    )
    return None if joined == UNKNOWN else joined


def field_of(record: Fact, name: str) -> Fact | None:
    default = None
    for key, fact in record.fields:
        if key == name:
            return fact
        if key == OTHER_FIELDS:
            default = fact
    return default


def with_field(record: Fact | None, name: str, fact: Fact | None) -> Fact:
    record = record or UNKNOWN
    fields = (*[pair for pair in record.fields if pair[0] != name], (name, shallow(fact or UNKNOWN, 2)))
    taint = taint_of([value for _, value in fields]) | (0 if record.fields else record.taint & Taint.DATA)
    truth = True if fact and fact.truth else record.truth or None
    return Fact(truth, ..., taint, record.error, fields)


def shallow(fact: Fact, depth: int) -> Fact:
    """Forgets fields below some depth, so that a record which is put into itself stays finite."""
    if not fact.fields:
        return fact
    fields = [(name, shallow(inner, depth - 1)) for name, inner in fact.fields] if depth else []
    return fact._replace(fields=tuple(fields))


def is_message(record: Fact) -> bool:
    """Whether a record only says something, as a result or a condition does: it is small, and holds a constant."""
    return len(record.fields) <= 6 and any(fact.const is not ... or fact.error for _, fact in record.fields)
