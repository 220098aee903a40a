"""Builds a controller's frames from its root: which calls are entered, and with which values."""

from __future__ import annotations

from reconlint.analysis.binding.calls import Calls
from reconlint.analysis.binding.changes import Changes
from reconlint.analysis.binding.evaluation import Values
from reconlint.analysis.binding.meanings import Meanings
from reconlint.analysis.binding.ownership import Ownership
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.program import Program
from reconlint.analysis.values import METADATA, Value, finalizers_owner, is_api_type, status_owner, typed
from reconlint.frameworks.words import says_error
from reconlint.ir.declarations import Class, Function
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Compose, Const, Expr, Global, Op, Type, Var
from reconlint.ir.instructions import Assign, Call

MAX_STEPS = 1_000_000  # for one rule on one root
MAX_DEPTH = 60
MAX_FRAMES = 25_000  # for one root; the largest real controllers have a tenth of that
# A function gets a frame for each set of arguments. Past these counts it is told apart by fewer of them.
_EXACT_FRAMES = 6
_RELATED_FRAMES = 48
_SHORT_BODY = 10
_MOST_WRAPPERS = 2

_PLAIN_TYPES = frozenset({"Context", "Logger", "Entry", "SugaredLogger", "Duration", "Time", "Scheme"})


class OutOfSteps(Exception):
    pass


class Binder:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.symbols = program.symbols
        self.vocabulary = program.vocabulary
        self.values = Values(self)
        self.ownership = Ownership(self.values)
        self.calls = Calls(self)
        self.changes = Changes(self)
        self.meanings = Meanings(self)
        self.receiver: Type | None = None  # the root's
        self.instance: Type | None = None  # of those that implement an interface, the one that this root runs
        self.narrow = False  # follow only reads and deletes: an open root that has no finalizer
        self.steps = 0
        self._frames: dict[tuple[object, ...], Frame] = {}
        self._first: dict[Function, Frame] = {}
        self._counts: dict[Function, int] = {}  # how many frames each has
        self._open: dict[Function, int] = {}  # and how many are being bound
        self._depth = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise OutOfSteps(f"takes more than {MAX_STEPS:,} steps")

    def free_frame(self, function: Function, receiver: Value | None = None) -> Frame:
        """The frame of a function whose caller is unknown."""
        key = (function, receiver)
        if key not in self._frames:
            frame = self._frames[key] = Frame(function, self.program.shape(function), None, None, 0)
            if receiver and function.params:
                frame.arguments[function.params[0]] = receiver
        return self._frames[key]

    def bind(self, frame: Frame) -> None:
        """Finds the events of a frame and of all that it calls, in the order of the source."""
        if frame.bound:
            return
        frame.bound = frame.binding = True
        frame.decides = self.program.decides(frame.function)
        self.spend(len(frame.code))
        self._open[frame.function] = self._open.get(frame.function, 0) + 1
        self._depth += 1
        for at in self.program.plan(frame.function):
            instruction = frame.code[at]
            if type(instruction) is Call:
                site = self.calls.site(frame, at)
                if site.callees and self.matters(site):
                    site.entered = bool(self.targets(site))
                self.meanings.describe(site)
            else:
                assert type(instruction) is Assign
                site = self.calls.site(frame, at)
                self.changes.assignment(site, instruction)
            if site.events or site.entered:
                for event in site.events:
                    site.holds |= event.kind
                    frame.touches_objects |= not event.external or bool(event.kind & (Kind.CREATE | Kind.DELETE))
                for target in site.targets or () if site.entered else ():
                    site.holds |= target.holds
                    frame.decides |= target.decides
                    frame.touches_objects |= target.touches_objects
                frame.holds |= site.holds
                frame.active.append(site)
        if frame.holds & Kind.REMOTE:
            self.meanings.name_remote_calls(frame)
        self._open[frame.function] -= 1
        self._depth -= 1
        frame.binding = False

    def matters(self, site: Site) -> bool:
        if site.instance and says_error(site.name):
            return False
        for callee, _ in site.callees:
            if callee.function and self.program.can_hold_events(callee.function, self.narrow):
                return True
        return bool(site.closures) or self._hands_on_object(site)

    def _hands_on_object(self, site: Site) -> bool:
        """A short helper that is given an object and returns nothing may pass it to one that changes it."""
        function = site.callees[0][0].function
        if site.call.results or not function or self.program.size(function) > _SHORT_BODY:
            return False
        return any(operand.is_buffer for operand in self.values.operands(site))

    def targets(self, site: Site) -> tuple[Frame, ...]:
        """The bound frames of its callees. A recursive call has none."""
        if site.targets is None:
            site.targets = ()
            if self._depth >= MAX_DEPTH:
                raise OutOfSteps(f"leads through more than {MAX_DEPTH} nested calls")
            callees = () if site.guessed and self._is_too_deep_to_guess(site) else site.callees
            frames = [frame for callee, receiver in callees if (frame := self._frame(site, callee, receiver))]
            found: tuple[Frame, ...] = ()
            for frame in frames:
                self.bind(frame)
                if not frame.binding and frame not in found:
                    found += (frame,)
            site.targets = found
        return site.targets

    def _is_too_deep_to_guess(self, site: Site) -> bool:
        """Wrappers that all implement one interface could be nested in any order."""
        wrappers = sum(outer.guessed and outer.name == site.name and len(outer.callees) > 1 for outer in site.stack)
        return wrappers > _MOST_WRAPPERS or self._depth > MAX_DEPTH // 2

    def pair_arguments(self, site: Site, function: Function, has_receiver: bool) -> list[tuple[Var, Expr]]:
        """Each parameter, the receiver aside, with the expression that it is given."""
        if site.callback:
            return []
        params = function.params[1:] if has_receiver else function.params
        count = len(site.args) - len(site.keywords)
        pairs: list[tuple[Var, Expr]] = []
        for position, param in enumerate(params[: count + 1]):
            if param is function.rest:
                rest = site.args[position:count]
                spread = len(rest) == 1 and isinstance(rest[0], Op) and rest[0].op == "spread"
                pairs.append(
                    (param, rest[0] if spread else Compose(Type("", "[]"), tuple((None, extra) for extra in rest), -1))
                )
                break
            if position < count and param is not function.keywords:
                pairs.append((param, site.args[position]))
        for name, arg in zip(site.keywords, site.args[count:], strict=True) if site.keywords else ():
            named = next((param for param in params if param.name == name), None)
            if named or (name == "**" and function.keywords):
                pairs.append((named or function.keywords or params[0], arg))
        return pairs

    def takes_receiver(self, function: Function, receiver: Value | None) -> bool:
        """`Class.method(obj)` passes its receiver as an argument, unless it is a class method."""
        if not function.receiver or function.static or not function.params:
            return False
        if receiver and not receiver.is_class:
            return True
        return any(decorator.callee == Global("", "classmethod") for decorator in function.decorators)

    def _frame(self, site: Site, callee: Value, receiver: Value | None) -> Frame | None:
        function = callee.function
        assert function
        # A helper that runs a callback may well be on the stack twice.
        if self._open.get(function, 0) > bool(site.closures):
            return None
        first, deletes = self._first.get(function), _names_method(site)
        if first and not site.closures and not deletes and self._serves_all(first):
            return first
        has_receiver = self.takes_receiver(function, receiver)
        given: dict[Var, Value | Expr] = {function.params[0]: receiver} if has_receiver and receiver else {}
        for param, arg in self.pair_arguments(site, function, has_receiver):
            given[param] = arg if self._is_plain(function, param, arg) else self.values.argument(site, arg)
        if self.values.python:
            self._spread_keywords(site, function, given)
        count = self._counts.get(function, 0)
        if first and self.values.python and not (first.binding or first.touches_objects or first.decides):
            count = max(count, _RELATED_FRAMES) if len(first.code) > _SHORT_BODY and not deletes else count
        if count >= (_EXACT_FRAMES if self.values.python or function.outer else 1):
            values = ((param, passed) for param, passed in given.items() if isinstance(passed, Value))
            given = {
                param: passed for param, passed in values if _is_function(param) or self._is_telling(passed, count)
            }
        identity = tuple([(param, _identity(passed)) for param, passed in given.items() if type(passed) is Value])
        error_type = _error_type(site, function)
        key = (function, callee.frame, identity, deletes, error_type)
        if key not in self._frames:
            if len(self._frames) >= MAX_FRAMES:
                raise OutOfSteps(f"leads to more than {MAX_FRAMES:,} distinct calls")
            self._counts[function] = self._counts.get(function, 0) + 1
            frame = self._frames[key] = Frame(function, self.program.shape(function), site, callee.frame, callee.at)
            frame.arguments, frame.error_type = given, error_type
            if not deletes:
                self._first.setdefault(function, frame)
        return self._frames[key]

    def _serves_all(self, frame: Frame) -> bool:
        """A helper that touches no API object does the same whatever it is given. Small ones may be constructors."""
        is_long = len(frame.code) > _SHORT_BODY and (
            bool(frame.holds) if self.values.python else not frame.function.outer
        )
        return is_long and not (frame.binding or frame.touches_objects or frame.decides or self._makes_struct(frame))

    def _makes_struct(self, frame: Frame) -> bool:
        made = frame.function.results[0].type if frame.function.results else None
        if not (made and made.package and isinstance(self.symbols.declaration(made), Class)):
            return False
        return any(isinstance(passed, Value) and self._leads_to_own(passed) for passed in frame.arguments.values())

    def _spread_keywords(self, site: Site, function: Function, given: dict[Var, Value | Expr]) -> None:
        """`helper(**kwargs)` hands on the framework's arguments by name."""
        spread = site.keyword("**")
        known = self.values.argument(site, spread).children if spread else None
        for param in function.params:
            if known and param not in given and param.name in known:
                given[param] = known[param.name]
            elif param not in given and isinstance(default := function.defaults.get(param), Const) and not spread:
                given[param] = value = typed(param.type)
                value.const, value.hint = default.value, param.name

    def _is_plain(self, function: Function, param: Var, arg: Expr) -> bool:
        """A string, number or context does not tell frames apart, so its value can wait until it is asked for."""
        of = param.type
        if self.values.python or of is None:
            return False
        if of.package:
            return of.name in _PLAIN_TYPES
        if of.name == "bool" and "inalizer" in function.text:  # one helper both adds and removes
            return not (isinstance(arg, Const) or (isinstance(arg, Var) and arg in arg.owner.params))
        if of.name == "bool" and any(result.type and result.type.name == "error" for result in function.results):
            return not isinstance(arg, Const)
        if of.name == "string":
            may_be_constant = isinstance(arg, Const | Global) or (isinstance(arg, Var) and arg in arg.owner.params)
            return not (may_be_constant and ("inalizer" in function.text or "Event" in function.text))
        return of.name not in ("func", "any", "interface", "[]")

    def _is_telling(self, value: Value, count: int) -> bool:
        is_definite = value.exact or value.const is not ... or value.name or value.hint or value.is_buffer
        if value.main.function or (count < _RELATED_FRAMES and (is_definite or is_api_type(value.type))):
            return True
        holder = self.values.type_of(value.parent) if value.parent and not value.root.is_buffer else None
        if holder and holder.package and isinstance(self.symbols.member(holder, value.field), Function):
            return True
        return self._leads_to_own(value) or self.ownership.names_own(value)

    def _leads_to_own(self, value: Value) -> bool:
        """A namespace or a part of the spec does not, although it comes from the own object."""
        if value.parent and value.root.is_buffer:
            return bool(value.field in METADATA or status_owner(value) or finalizers_owner(value))
        return self.ownership.carries(value)


def _is_function(param: Var) -> bool:
    return param.type is not None and param.type.name == "func"


def _error_type(site: Site, function: Function) -> str:
    """The `E` of `isType[E](err)`. A type parameter reads as its constraint, so `error` stands for the caller's own."""
    if not site.call.type_args or not any(param.type and param.type.name == "error" for param in function.params):
        return ""
    name = site.call.type_args[0].name
    return site.frame.error_type if name == "error" else name


def _names_method(site: Site) -> bool:
    """`request("DELETE", ...)` does something else than the same helper's other calls, also where it is handed on."""
    frame, has_literals = site.frame, False
    for arg in site.args:
        if type(arg) is Const or type(arg) is Op:
            has_literals = True
        elif type(arg) is not Attr and _is_delete(frame.arguments.get(arg, arg) if type(arg) is Var else arg, frame):
            return True
    return has_literals and "DELETE" in site.strings


def _is_delete(given: Value | Expr, frame: Frame) -> bool:
    while type(given) is Var and frame.caller and given in frame.caller.frame.arguments:
        frame = frame.caller.frame
        given = frame.arguments[given]
    if isinstance(given, Value):
        return given.const == "DELETE" or bool(given.name and given.name.name == "MethodDelete")
    return given.name == "MethodDelete" if type(given) is Global else type(given) is Const and given.value == "DELETE"


def _identity(value: Value) -> object:
    return value if value.const is ... else (value.const,)
