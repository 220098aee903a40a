"""Evaluates expressions, and assigns to them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.errors import ORDER, Errors, detail_of, is_error
from reconlint.analysis.interpreter.facts import (
    FALSE,
    OTHER_FIELDS,
    SOMETHING,
    TRUE,
    UNKNOWN,
    ZERO,
    Cause,
    Error,
    Fact,
    Form,
    Taint,
    answer,
    field_of,
    is_keyed,
    negate,
    shallow,
    taint_of,
    truth_of,
    with_field,
)
from reconlint.analysis.interpreter.protocols import Facts, Model
from reconlint.analysis.interpreter.state import Inputs, State
from reconlint.analysis.values import DELETING_FLAGS, DELETION_STAMP, ELEMENT, PARTS, is_api_type
from reconlint.frameworks.words import says_error
from reconlint.ir.declarations import Class
from reconlint.ir.expressions import Attr, Cast, Compose, Const, Expr, Global, Index, Op, Type, Var

_CLOSED: Final = ((OTHER_FIELDS, ZERO),)
_IDENTITY: Final = frozenset({"Name", "Namespace", "UID", "ResourceVersion"})
_VERDICTS: Final = ("Result", "ExternalObservation")  # the libraries' types by whose fields a driver decides
_KEPT_API_TYPES: Final = ("Condition", "Status")  # other API literals are children that are being built


class Evaluator:
    def __init__(self, binder: Binder, model: Model, run_getter: Callable[[Frame, State], Fact | None]) -> None:
        self.values = binder.values
        self.python = binder.values.python
        self.model = model
        self._run_getter = run_getter
        self.errors = Errors(binder.values)
        self.misused = False  # an expression took apart something that the fault left nil
        self._globals: dict[Global, Fact] = {}
        self._records: dict[Type, bool] = {}

    def fact(self, expr: Expr, frame: Frame, at: int, state: State) -> Fact | None:
        if type(expr) is Var:
            return state.load(expr) if expr.captured else state.locals.get(expr)
        if type(expr) is Const:
            return constant(expr.value)
        if type(expr) is Attr:
            return self._member(expr, expr.base, expr.name, frame, at, state)
        if type(expr) is Op:
            return self._operation(expr, frame, at, state)
        if type(expr) is Global:
            return self._globals.get(expr) or self._global(expr, frame)
        if type(expr) is Compose:
            return self._literal(expr, frame, at, state)
        if type(expr) is Index:
            return self._member(expr, expr.base, self.key(expr.key, frame, at, state), frame, at, state)
        if type(expr) is Cast:
            return self.fact(expr.value, frame, at, state)
        shared = [fact for var, fact in state.heap.items() if type(var) is Var and var in frame.function.params]
        return Fact(True, taint=taint_of(shared) & Taint.FAILURE)  # a closure keeps the error that its maker was given

    def facts(self, exprs: tuple[Expr, ...], frame: Frame, at: int, state: State) -> Facts:
        return tuple([self.fact(expr, frame, at, state) for expr in exprs])

    def key(self, expr: Expr, frame: Frame, at: int, state: State) -> str:
        return self.name_in(self.fact(expr, frame, at, state), frame)

    def name_in(self, fact: Fact | None, frame: Frame) -> str:
        """The field that a key stands for."""
        const = self.resolved(fact, frame).const if fact else ...
        return const if isinstance(const, str) else const.name if isinstance(const, Global) else ELEMENT

    def resolved(self, fact: Fact, frame: Frame) -> Fact:
        """A named constant's value is looked up only when it matters, since that may mean parsing another file."""
        if not isinstance(fact.const, Global) or fact.error:
            return fact
        value = self.values.of(frame, fact.const, 0)
        if value.text or (type(value.const) is int and value.const):
            return fact._replace(truth=True, const=value.const)
        return fact._replace(truth=True) if value.imported else fact  # a variable's first value says nothing

    def field(self, whole: Fact | None, name: str, state: State) -> Fact | None:
        if whole is None:
            return None
        if whole.symbol and self.model.is_part(whole.symbol):
            known = field_of(whole, name) if whole.fields else None
            fact = self.model.read(whole.symbol, name, state)
            if fact and fact.truth is None and not fact.taint and (known or whole.taint & Taint.DATA):
                return (known or _inside(whole))._replace(symbol=fact.symbol)
            return fact
        if whole.fields and (known := field_of(whole, name)):
            return known if known.taint or not whole.taint & Taint.DECIDED else _decided(known)
        if whole.error:
            is_cause = name == ELEMENT or (says_error(name) and not self.python)
            return whole if is_cause and whole.error.form is not Form.DETAIL else detail_of(whole)
        return _inside(whole) if whole.taint and not whole.fields else None

    def assign(self, target: Expr, fact: Fact | None, frame: Frame, at: int, state: State) -> None:
        if type(target) is Var:
            state.set(target, fact)
        elif type(target) is Attr:
            self.assign_field(target.base, target.name, fact, frame, at, state)
        elif type(target) is Index:
            self.assign_field(target.base, self.key(target.key, frame, at, state), fact, frame, at, state)
        elif type(target) is Op and target.op in ("deref", "address") and target.args:
            self.assign(target.args[0], fact, frame, at, state)

    def assign_field(self, base: Expr, name: str, fact: Fact | None, frame: Frame, at: int, state: State) -> None:
        whole = self._whole(base, name, frame, at, state)
        if whole and whole.symbol and self.model.is_part(whole.symbol):
            self.model.assign(whole.symbol, name, fact and self.resolved(fact, frame), state)
        elif name == ELEMENT:
            self.assign(base, grown(whole, [fact or UNKNOWN]), frame, at, state)
        elif (whole and (whole.fields or whole.truth is False or whole.taint & Taint.EMPTY)) or (
            fact and (fact.taint or fact.error)
        ):
            self.assign(base, with_field(whole, name, fact), frame, at, state)

    def equal(self, left: Fact | None, right: Fact | None, frame: Frame, state: State) -> Fact | None:
        if left is None or right is None:
            known = left or right
            return self.model.compare(known.symbol, UNKNOWN, state) if known and known.symbol else None
        if left.const is not ... and (right.const is ... or (right.const and not left.const)):
            left, right = right, left
        if right.const is not ... and not right.const:
            return self._is_zero(self.resolved(left, frame), right.const)
        if right.const is True:
            return truth_of(left)
        if left.const is not ... and left.const == right.const:
            return answer(True, left)
        if left.const is ... and left.truth is not False and not left.symbol and not right.symbol:
            return negate(left) if right.fields == _CLOSED and left.fields else None  # `result != (ctrl.Result{})`
        left, right = self.resolved(left, frame), self.resolved(right, frame)
        if left.const is not ... and right.const is not ... and left.truth is not None and right.truth is not None:
            is_comparable = isinstance(left.const, Global) == isinstance(right.const, Global)
            return answer(left.const == right.const, left) if is_comparable or not left.truth else None
        if left.truth is False and right.truth:
            return answer(False, left)
        symbol = left.symbol or right.symbol
        return self.model.compare(symbol, right if symbol is left.symbol else left, state) if symbol else None

    def contains(self, whole: Fact | None, member: Fact | None, frame: Frame, state: State) -> Fact | None:
        if whole is None:
            return None
        if whole.symbol and self.model.is_part(whole.symbol):
            return self.model.contains(whole.symbol, member and self.resolved(member, frame), state)
        if whole.truth is False:
            return answer(False, whole)
        return TRUE if self.name_in(member, frame) in dict(whole.fields) else None

    def is_blank(self, holder: Expr, name: str, frame: Frame, at: int, state: State) -> bool:
        """Whether this field identifies the reconciled object, in a variable that NotFound has left empty."""
        whole = state.get(holder) if name in _IDENTITY and type(holder) is Var else None
        is_empty = whole and whole.taint & Taint.EMPTY and whole.truth and not whole.fields
        return bool(is_empty and self.model.part(frame, holder, at))

    def _whole(self, base: Expr, name: str, frame: Frame, at: int, state: State) -> Fact | None:
        """Where the heap has lost the reconciled object, the binder's word is taken."""
        whole = self.fact(base, frame, at, state)
        if whole and whole.const is None and whole.taint & Taint.FAULT and (self.python or name != ELEMENT):
            self.misused = True
        if name in PARTS or (self.python and not (whole and (whole.symbol or whole.error))):
            part = self.model.part(frame, base, at, claim=name in DELETION_STAMP)
            if part and not (whole and whole.symbol is part):
                return part.unknown
        return whole

    def _member(self, expr: Expr, base: Expr, name: str, frame: Frame, at: int, state: State) -> Fact | None:
        if self.is_blank(base, name, frame, at, state):
            return constant("")
        is_lookup = type(expr) is Index and not self.python  # Go reads a nil map as an empty one
        fact = self.field(self._whole(base, ELEMENT if is_lookup else name, frame, at, state), name, state)
        if name in DELETING_FLAGS and (fact is None or fact.truth is None):
            return self.model.deleting_flag(frame, base, at, state) or fact
        if fact is None and self.python and (part := self.model.part(frame, expr, at)):
            return self.model.read(part, "", state)
        if self.python and type(expr) is Attr and (fact is None or fact.truth is None):
            getter = self.values.getter(self.values.of(frame, base, at).main, name)
            return (self._run_getter(getter, state) if getter else None) or fact
        return fact

    def _global(self, name: Global, frame: Frame) -> Fact:
        fact = constant(name.package.rpartition(".")[2]) if name.name == "__name__" else Fact(const=name)
        if not self.python and (says_error(name.name) or name.name.startswith("NotFound")):
            value = self.values.of(frame, name, 0)
            if value.const is ...:
                fact = Fact(True, name, error=Error(Cause.MADE, names=(name.name,)))
        elif "equeue" in name.name or "esult" in name.name or _may_be_result(name, frame):
            value = self.values.of(frame, name, 0)
            if value.literal and value.frame:
                fact = self.fact(value.literal, value.frame, value.at, State(Inputs(lambda _: None))) or fact
        self._globals[name] = fact
        return fact

    def _literal(self, literal: Compose, frame: Frame, at: int, state: State) -> Fact | None:
        of = literal.type
        facts = [self.fact(value, frame, at, state) for _, value in literal.entries]
        if of is None or (not of.package and of.name != "map" and of.name != "struct"):
            if self.python and 1 < len(facts) < 5:  # maybe a tuple of results
                fields = tuple([(str(index), shallow(fact or UNKNOWN, 1)) for index, fact in enumerate(facts)])
                return Fact(True, taint=taint_of(facts), fields=fields)
            return grown(ZERO if of and of.name == "[]" else None, [fact or UNKNOWN for fact in facts])
        if of.package and not self.python and (facts or of.pointer):
            inner = next((fact for fact in facts if fact and fact.error), None)
            if not is_api_type(of) and (error := self.errors.go_wrapper(of, inner)):
                return error
        taint = taint_of(facts)
        is_closed = self._is_record(of)
        if is_api_type(of) and not of.name.endswith(_KEPT_API_TYPES):
            taint &= ~Taint.DECIDED
        if not (is_closed or taint & ~Taint.FRESH or self.python or of.name.endswith(_KEPT_API_TYPES)):
            return Fact(True, taint=taint) if facts or of.pointer else None
        names = self._field_names(literal, frame, at, state)
        if of.name == "Result":  # a delay that is worked out is taken not to be zero
            facts = [fact if fact and fact.truth is not None else SOMETHING for fact in facts]
        fields = tuple([(name, shallow(fact or UNKNOWN, 2)) for name, fact in zip(names, facts, strict=True)])
        if self.python and ELEMENT in names:  # `{**other}`
            fields = tuple([inner for pair in fields for inner in (pair[0] == ELEMENT and pair[1].fields) or [pair]])
        truth = of.pointer or (
            bool(facts) if not is_closed else any(not fact or fact.truth is not False for fact in facts)
        )
        taint |= Taint.KEEP if truth and of.name in _VERDICTS else 0
        return Fact(truth, taint=taint, fields=fields + (_CLOSED if is_closed and ELEMENT not in names else ()))

    def _field_names(self, literal: Compose, frame: Frame, at: int, state: State) -> list[str]:
        if literal.entries and literal.entries[0][0] is None and literal.type and literal.type.package:
            declared = self.values.symbols.declaration(literal.type)
            if isinstance(declared, Class) and len(declared.fields) == len(literal.entries):
                return list(declared.fields)
        return [self.key(key, frame, at, state) if key else ELEMENT for key, _ in literal.entries]

    def _is_record(self, of: Type) -> bool:
        """Whether fields that a literal leaves out stay zero until code that is read sets them."""
        if of not in self._records:
            is_own = bool(of.package) and not self.python and not is_api_type(of)
            declared = self.values.symbols.declaration(of) if is_own else None
            is_struct = isinstance(declared, Class) and declared.form == "struct" and not declared.bases
            self._records[of] = is_own and (is_struct or of.name in _VERDICTS)
        return self._records[of]

    def _operation(self, expr: Op, frame: Frame, at: int, state: State) -> Fact | None:
        op, args = expr.op, expr.args
        if op == "==" or op == "!=":
            equal = self._compare(args[0], args[1], frame, at, state)
            return equal if op == "==" else negate(equal)
        facts = self.facts(args, frame, at, state) if op != "is" else (self.fact(args[0], frame, at, state),)
        first = facts[0] if facts else None
        if op == "not":
            return negate(first)
        if op == "and" or op == "or":
            return _logic(op == "or", facts)
        if op == "append":
            is_spread = type(args[-1]) is Op and args[-1].op == "spread"
            return grown(first, [fact or UNKNOWN for fact in facts[1:]], surely=not is_spread)
        if op == "in" or op == "has":
            return self._membership(op == "in", args, facts, frame, at, state)
        if op == "+" and facts[-1] and facts[-1].truth and not (first and first.taint & Taint.MISSING):
            return Fact(True, taint=taint_of(facts)) if not (first and first.error) else first
        if op == "is" and not (first and first.error) and not self.model.may_have_kind(frame, args[0], args[1:], at):
            return FALSE
        if op == "address":
            if first is None or (first.const is not None and not first.error and not first.taint & Taint.MISSING):
                return (first or UNKNOWN)._replace(truth=True, const=...)
            return first
        if first is not None:
            if op in ORDER:
                if first == SOMETHING and (made := self.values.of(frame, args[0], at).op) and made.op == "-":
                    return None  # a difference that is not zero may be negative
                return self._order(op, first, facts[1], frame, state)
            if op == "is":
                return self._is_instance(first, args[1:], frame, at, state)
            if op in _TAKES_APART:
                return self._take_apart(op, first, facts[-1], state)
        return made_from(facts)

    def _take_apart(self, op: str, whole: Fact, position: Fact | None, state: State) -> Fact | None:
        if whole.const is None and whole.taint & Taint.FAULT and (op == "deref" or (self.python and op != "spread")):
            self.misused = True
        if op == "len" and whole.error and whole.error.names and not whole.taint:
            return None  # a list of errors that is an error itself may be empty
        if op == "len" or op == "more":
            return truth_of(whole) if op == "more" else Fact(whole.truth, ..., whole.taint, symbol=whole.symbol)
        if op == "each":
            return self.field(whole._replace(fields=()), ELEMENT, state)
        if op == "unpack":
            return self.field(whole, str(position.const if position else ""), state)
        if op == "deref" and whole.const is ... and not (whole.fields or is_keyed(whole)):
            return self.field(whole, "*", state) if whole.symbol else None
        return whole

    def _compare(self, one: Expr, other: Expr, frame: Frame, at: int, state: State) -> Fact | None:
        left, right = self.fact(one, frame, at, state), self.fact(other, frame, at, state)
        if right and right.const is None and one in frame.shape.error_pointers:
            return FALSE
        if right and right.error and right.const is ... and not (left and left.error and left.const is ...):
            error = right  # not in one swap, whose types mypyc gets wrong
            right = left
            left, other = error, one
        if left and left.error and not (right and right.const is not ... and not right.const):
            return self.errors.matches(left, self.values.of(frame, other, at), state)
        return self.equal(left, right, frame, state)

    def _is_zero(self, fact: Fact, zero: Hashable) -> Fact | None:
        if fact.const is not ... and not isinstance(fact.const, Global):
            return answer(fact.const == zero and (fact.const is None) == (zero is None), fact)
        if fact.error and fact.error.form is Form.DETAIL:
            return None
        if self.python and fact.truth is False and not fact.taint & Taint.MISSING:
            return None  # it may be another falsy value
        return negate(fact)

    def _order(self, op: str, left: Fact, right: Fact | None, frame: Frame, state: State) -> Fact | None:
        bound = right and (self.resolved(right, frame) if left.error else right).const
        if type(bound) is not int:
            return None
        if left.error and bound >= 200:
            return self.errors.orders(left, op, bound, state)
        if type(left.const) is int:
            return answer(ORDER[op](left.const, bound), left)
        if left.symbol and (op, bound) in ((">", 1), (">=", 2), ("<=", 1), ("<", 2)):
            is_one = self.model.compare(left.symbol, constant(1), state) if left.truth else None
            if is_one and is_one.truth is not None:
                return negate(is_one) if op.startswith(">") else is_one
        if (op, bound) in ((">", 0), (">=", 1)):
            return truth_of(left)
        return negate(left) if (op, bound) in (("<=", 0), ("<", 1)) else None

    def _membership(
        self, member_first: bool, args: tuple[Expr, ...], facts: Facts, frame: Frame, at: int, state: State
    ) -> Fact | None:
        for fact, other in ((facts[0], args[1]), (facts[1], args[0])):
            if fact and fact.error and fact.error.form is Form.DETAIL:
                return self.errors.matches(fact, self.values.of(frame, other, at), state)
        member, whole = (facts[0], facts[1]) if member_first else (facts[1], facts[0])
        if whole is None and self.python and (part := self.model.part(frame, args[1], at)):
            whole = part.unknown
        return self.contains(whole, member, frame, state)

    def _is_instance(self, fact: Fact, types: tuple[Expr, ...], frame: Frame, at: int, state: State) -> Fact | None:
        if fact.const is None:
            return FALSE
        if not fact.error:
            return None
        if self.python:
            return self.errors.is_caught(fact, [self.values.of(frame, one, at) for one in types], state)
        return self.errors.has_type(fact, [one.name for one in types if isinstance(one, Global)], state)


_TAKES_APART: Final = frozenset({"len", "more", "each", "unpack", "deref", "spread"})


@lru_cache(maxsize=4096, typed=True)
def constant(value: Hashable) -> Fact:
    return Fact(bool(value), value)


def _may_be_result(name: Global, frame: Frame) -> bool:
    results = frame.function.results
    return name.package == frame.function.package and bool(
        results and results[0].type and results[0].type.name == "Result"
    )


def made_from(facts: Facts) -> Fact | None:
    """Something that is worked out from these, in a way that is not followed."""
    taint = 0
    for fact in facts:
        if fact is not None:
            if fact.error:
                return detail_of(fact)
            taint |= fact.taint
    taint &= Taint.DATA
    return Fact(taint=taint) if taint else None


def grown(collection: Fact | None, members: list[Fact], surely: bool = True) -> Fact | None:
    """A list stands for the error in it. A nil that is added counts for nothing, since aggregates drop those."""
    members = [member for member in members if member.const is not None]
    if not members:
        return collection
    errors = [fact for fact in (collection, *members) if fact and is_error(fact)]
    if errors:
        return max(errors, key=lambda error: error.taint)._replace(const=...)
    truth = surely or any(fact and fact.truth for fact in (collection, *members)) or None
    taint = taint_of([collection, *members])
    return Fact(truth, taint=taint) if truth or taint else None


def _inside(whole: Fact) -> Fact:
    """An unknown part of a tainted value."""
    taint = whole.taint & (Taint.DATA & ~Taint.DECIDED)
    if taint & Taint.MISSING and whole.truth is False:
        return Fact(False, taint=taint)
    return Fact(taint=taint)


def _decided(fact: Fact) -> Fact:
    return fact if fact.const is None or fact == ZERO else fact._replace(taint=Taint.DECIDED)


def _logic(decisive: bool, facts: Facts) -> Fact | None:
    """`or` is decided by a true operand and `and` by a false one."""
    open_ones: list[Fact | None] = []
    for fact in facts:
        if fact and fact.truth is decisive:
            return fact._replace(const=..., fields=(), symbol=None) if open_ones else fact
        if not fact or fact.truth is None:
            open_ones.append(fact)
    if len(open_ones) == 1:
        return open_ones[0]
    if open_ones:
        return next((fact for fact in open_ones if fact and fact.taint & Taint.FAULT), None)
    last = facts[-1] or UNKNOWN
    return last._replace(taint=last.taint | taint_of(facts) & (Taint.MISSING | Taint.DECIDED))
