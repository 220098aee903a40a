"""Works out what is known about an expression on one path."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING

from reconlint.analysis.facts import FALSE, NIL, SOMETHING, TRUE, Fact, Flag, Link, Retry, State, Test
from reconlint.analysis.frames import Frame
from reconlint.analysis.scenario import Failure
from reconlint.analysis.values import DELETING_FLAGS, DELETION_STAMP, FINALIZERS, Value, finalizers_owner, owner
from reconlint.frameworks.python_clients import GENERAL_ERRORS
from reconlint.frameworks.words import says_error, says_final, says_not_found, says_specific
from reconlint.ir.expressions import Attr, Cast, Compose, Const, Expr, Global, Index, Op, Var
from reconlint.ir.instructions import Return

if TYPE_CHECKING:
    from reconlint.analysis.walker import Walk

MENTION = Fact(link=Link.MENTION)
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NOT_A_RESPONSE = frozenset({"FileNotFoundError", "ModuleNotFoundError", "ResourceNotFoundError"})


class Judge:
    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.values = walk.binder.values
        self.ownership = walk.binder.ownership
        self.python = self.values.python
        self.misused = False  # the last expressions dereferenced something that the failure left nil or unbound

    def fact(self, expr: Expr, frame: Frame, at: int, state: State) -> Fact | None:
        if type(expr) is Var:
            fact = (state.shared if expr.captured else state.locals).get(expr)
            if fact and fact.link == Link.UNBOUND:
                self.misused = True
            return fact
        if type(expr) is Const:
            return NIL if expr.value is None else Fact(bool(expr.value), expr.value)
        if type(expr) is Op:
            return self._operation(expr, frame, at, state)
        if type(expr) is Attr:
            return self._part(expr.base, expr.name, frame, at, state, derefs=True)
        if type(expr) is Compose:
            return self._literal(expr, frame, at, state)
        if type(expr) is Global:
            return self._global(expr, frame, at)
        if type(expr) is Index:
            key = expr.key.value if type(expr.key) is Const else None
            return self._part(expr.base, key if isinstance(key, str) else "", frame, at, state, derefs=self.python)
        return self.fact(expr.value, frame, at, state) if type(expr) is Cast else SOMETHING

    def mention(self, exprs: Iterable[Expr], frame: Frame, at: int, state: State) -> Fact | None:
        """What is known about something made from these."""
        if not state.flags & Flag.FAILED:
            return None
        return mention([self.fact(expr, frame, at, state) for expr in exprs])

    def deleting(self, subject: Value | None) -> Fact | None:
        if subject is None:
            return None
        self.ownership.claim(subject)
        deleting = self.walk.situation.deleting
        if deleting is None or not self.ownership.is_own(subject):
            return None
        self.walk.tested_deletion = True
        return SOMETHING if deleting else NIL

    def kept_answer(self, test: Expr, frame: Frame, at: int) -> Fact | None:
        """A test of something that was worked out from the own object's deletionTimestamp and then kept."""
        if type(test) is Op and test.op in ("==", "!=") and getattr(test.args[1], "value", 0) is None:
            inner = self.kept_answer(test.args[0], frame, at) if self.python else None
            return inner if test.op == "!=" else negate(inner)
        is_kept = type(test) is Attr or (self.python and type(test) is Var)
        return self._answer(self.values.of(frame, test, at), 4) if is_kept and self.ownership.own else None

    def _answer(self, value: Value, depth: int) -> Fact | None:
        if value.parent and value.field in DELETION_STAMP:
            return self.deleting(value.parent)
        op, site = value.op, value.origin
        if depth and op and value.frame and op.op in ("not", "==", "!=", "in"):
            first, last = (self.values.of(value.frame, op.args[end], value.at) for end in (0, -1))
            if op.op == "in":
                return self.deleting(last) if first.text in DELETION_STAMP else None
            inner = self._answer(first, depth - 1) if op.op == "not" or last.const is None else None
            return inner if op.op == "!=" else negate(inner)
        if depth and site and site.name == "IsZero" and site.receiver:
            return negate(self._answer(site.receiver, depth - 1))
        if depth and site and site.name == "bool" and site.args:
            return self._answer(self.values.argument(site, site.args[0]), depth - 1)
        return None

    def has_finalizer(self, subject: Value | None, state: State) -> Fact | None:
        has = self.walk.situation.has_finalizer
        if has is None or state.flags & Flag.FINALIZERS_CHANGED or subject is None:
            return None
        return (TRUE if has else FALSE) if self.ownership.is_own(finalizers_owner(subject) or subject) else None

    def is_not_found(self, error: Fact, sees_through: bool = False) -> Fact:
        """The answer of a test for NotFound, given something linked to the failure."""
        if self.walk.failure is not Failure.NOT_FOUND:
            return Fact(False, False, test=Test.NOT_FOUND)
        visible = sees_through or error.link not in (Link.HIDDEN, Link.REPLACED) or _names_not_found(error.const)
        return Fact(True, True, Link.DECIDED, Test.NOT_FOUND) if visible else Fact(False, False, test=Test.NOT_FOUND)

    def is_other(self, test: str) -> Fact:
        """The answer of a test for some other error."""
        if self.walk.failure is Failure.NOT_FOUND and test != Test.UNREADABLE:
            return Fact(False, False, test=test)
        return Fact(link=Link.DECIDED, test=test)

    def matches(self, error: Fact, other: Expr, frame: Frame, at: int) -> Fact:
        """Compares the failure, or its code or text, with a sentinel, a type, a constant or a list of those."""
        if isinstance(other, Global) and error.const == other:
            return Fact(True, True, Link.DECIDED, Test.NOT_FOUND if says_not_found(other.name) else Test.FAILED)
        names = self._names(self.values.of(frame, other, at))
        if any(map(says_not_found, names)):
            is_sentinel = error.link in Link.ERRORS and not self.python
            if is_sentinel and isinstance(other, Global) and not self.walk.may_be_sentinel:
                return Fact(False, False, test=Test.NOT_FOUND)
            return self.is_not_found(error)
        if not names or (self.walk.may_be_sentinel and not any(it.isdigit() or says_specific(it) for it in names)):
            return self.is_other(Test.UNREADABLE)
        return self.is_other(Test.FINAL if any(map(says_final, names)) else Test.SPECIFIC)

    def class_names(self, value: Value) -> tuple[str, ...]:
        """The names of a class and its bases, given the class or an instance."""
        value = value.main
        if value.imported and value.name:
            return (value.name.name,)
        of = self.values.type_of(value)
        pending, names = [of] if of else [], []
        for one in pending:
            names.append(one.name)
            declared = self.values.symbols.declaration(one) if one.package else None
            pending += [base for base in getattr(declared, "bases", ()) if base not in pending]
        return tuple(names) or ((value.origin.name,) if value.origin and value.origin.name[:1].isupper() else ())

    def _names(self, value: Value) -> list[str]:
        names = [value.name.name] if value.name else []
        if value.const is not ...:
            return [*names, str(value.const)]
        members = [*value.options, *(it for _, it in self.values.entries(value))]
        if value.origin and not value.origin.callees:
            members += [*self.values.arguments(value.origin), *filter(None, [value.origin.receiver])]
        names += [value.field] if value.field else []
        of = self.values.type_of(value)
        if of and of.package:
            return [*names, of.name]
        return names + [name for member in members if not member.origin for name in self._names(member)]

    def _global(self, name: Global, frame: Frame, at: int) -> Fact | None:
        instruction = frame.code[at]
        is_returned = type(instruction) is Return and name in instruction.values[:-1]
        if is_returned or "equeue" in name.name or "esult" in name.name:
            value = self.values.of(frame, name, at)
            if value.literal and value.frame:
                return self.fact(value.literal, value.frame, value.at, State())
        is_sentinel = not self.python and (says_error(name.name) or says_not_found(name.name))
        return Fact(True if is_sentinel else None, name)

    def _part(self, base: Expr, name: str, frame: Frame, at: int, state: State, derefs: bool) -> Fact | None:
        failed = state.flags & Flag.FAILED
        whole = self.fact(base, frame, at, state) if failed or type(base) is Var else None
        if whole and isinstance(whole.const, Retry) and name.startswith("Requeue"):
            return SOMETHING if whole.const is (Retry.AFTER if name == "RequeueAfter" else Retry.NOW) else FALSE
        if whole and whole.link and whole.const is None and derefs:
            self.misused = True
        if name == "Time" and type(base) is Attr and base.name in DELETION_STAMP:
            return self.fact(base, frame, at, state)
        if name in DELETION_STAMP:
            return self.deleting(self.values.of(frame, base, at))
        if name in DELETING_FLAGS and self.ownership.own:
            holder = self.values.of(frame, base, at).main
            is_data = holder.root.is_buffer and (holder.parent or not self.python)
            if not is_data and self.ownership.carries(holder) and (stamp := self.deleting(self.ownership.own)):
                return TRUE if stamp.truth else FALSE
        if not failed:
            return None
        if any(type(key) is tuple and key[1] == name for key in state.shared):
            stored = state.shared.get((self.values.of(frame, base, at).main, name))
            if stored:
                return stored
        if (
            self.walk.empty
            and owner(self.values.of(frame, base, at)).original is self.walk.empty
            and name not in ("ObjectMeta", "Spec", "Status")
        ):
            return Fact(False)
        if whole and whole.link in (Link.ERROR, Link.HIDDEN, Link.MENTION):
            return (
                whole._replace(truth=None, link=Link.MENTION if whole.link != Link.HIDDEN else Link.HIDDEN)
                if says_error(name)
                else MENTION
            )
        return Fact(link=Link.RESULT) if whole and whole.link == Link.RESULT and whole.truth else None

    def _literal(self, literal: Compose, frame: Frame, at: int, state: State) -> Fact | None:
        of = literal.type
        if of and of.name == "Result" and of.package.startswith("sigs.k8s.io/controller-runtime"):
            return self._reconcile_result(literal, frame, at, state)
        is_list = of is not None and not of.package
        if state.flags & Flag.FAILED and literal.entries:
            facts = [self.fact(value, frame, at, state) for _, value in literal.entries]
            errors = [it for it in facts if it and it.link in Link.ERRORS]
            if errors and (is_list or (of and says_error(of.name))):
                return Fact(True, link=errors[0].link if is_list else Link.HIDDEN)
            if mention(facts):
                return Fact(True, link=Link.MENTION)
        if is_list:
            if of and of.args and of.args[0].name == "error":  # for aggregates, which drop the nils
                return combine([self.fact(value, frame, at, state) for _, value in literal.entries] or [None])
            return SOMETHING if literal.entries else None
        if of and says_error(of.name) and not self.python:
            return Fact(True, (of.name,)) if of.pointer or literal.entries else None
        return SOMETHING if of and of.pointer else None

    def _reconcile_result(self, literal: Compose, frame: Frame, at: int, state: State) -> Fact | None:
        retry: Retry | None = Retry.NONE
        for key, value in literal.entries:
            fact = self.fact(value, frame, at, state)
            name = getattr(key, "value", "")
            if fact and fact.truth is False:
                continue
            if name == "RequeueAfter":
                site = self.walk.binder.calls.site(frame, at)
                return Fact(True, Retry.AFTER, origin=site)
            if name == "Requeue":
                retry = Retry.NOW if fact and fact.truth else None
        origin = self.walk.binder.calls.site(frame, at) if retry is Retry.NOW else None
        return Fact(True, retry, origin=origin) if retry else SOMETHING

    def _operation(self, expr: Op, frame: Frame, at: int, state: State) -> Fact | None:
        op, args = expr.op, expr.args
        if op in ("==", "!="):
            equal = self._equal(args[0], args[1], frame, at, state)
            return equal if op == "==" else negate(equal)
        if op == "not":
            return negate(self.fact(args[0], frame, at, state))
        if op in ("and", "or"):
            return self._logic(op == "or", args, frame, at, state)
        if op in ("len", "deref", "spread", "each", "more") and args:
            fact = self.fact(args[0], frame, at, state)
            if (op == "deref" or (self.python and op != "spread")) and fact and fact.link and fact.const is None:
                self.misused = True
            if op == "each":
                return fact if fact and fact.link and fact.truth else None
            return fact if op in ("deref", "spread") or not fact else Fact(fact.truth, link=fact.link and Link.DECIDED)
        if op == "address":
            fact = self.fact(args[0], frame, at, state)
            return (
                fact
                if fact and (fact.truth or fact.link in Link.ERRORS)
                else Fact(True, link=Link.MENTION)
                if mention([fact])
                else SOMETHING
            )
        if op == "append":
            facts = [self.fact(arg, frame, at, state) for arg in args]
            linked = next((it for it in facts[::-1] if it and it.link in (*Link.ERRORS, Link.MENTION)), None)
            spread = isinstance(args[-1], Op) and args[-1].op == "spread"
            return Fact(True, link=linked.link) if linked else combine(facts) if spread else SOMETHING
        if op in _ORDER:
            return self._order(op, args, frame, at, state)
        if op == "in":
            return self._membership(args[0], args[1], frame, at, state)
        if op == "is":
            return self._is_instance(args, frame, at, state)
        if op == "+" and state.follows and type(args[-1]) is Const and args[-1].value == 1:
            return Fact(True, link=Link.DECIDED)  # counts the failures
        if op == "unpack":
            whole = self.fact(args[0], frame, at, state)
            return (
                whole._replace(truth=None, const=...) if whole and whole.link in (Link.MENTION, Link.RESULT) else None
            )
        return self.mention(args, frame, at, state)

    def _logic(self, decisive: bool, args: tuple[Expr, ...], frame: Frame, at: int, state: State) -> Fact | None:
        """`or` is decided by a true operand and `and` by a false one."""
        facts = []
        for arg in args:
            fact = self.fact(arg, frame, at, state)
            if fact and fact.truth is decisive:
                return (
                    fact
                    if not facts or not self.python or all(it and it.truth is not None for it in facts)
                    else fact._replace(const=...)
                )
            facts.append(fact)
        open_ones = [it for it in facts if not it or it.truth is None]
        if open_ones:
            return next((it for it in open_ones if it and it.link), None)
        return next((it for it in facts[::-1] if it and it.link), facts[-1])

    def _equal(self, one: Expr, other: Expr, frame: Frame, at: int, state: State) -> Fact | None:
        if type(one) in (Const, Global) and type(other) is not Const:
            one, other = other, one
        left, right = self.fact(one, frame, at, state), self.fact(other, frame, at, state)
        if type(other) is Const and not other.value:  # nil, "", 0 or false
            if left is None:
                is_own = other.value is None and type(one) is Var and one.name and self._is_own_variable(one, frame, at)
                return FALSE if is_own and not state.flags & Flag.FAILED else None
            if left.link == Link.MENTION and other.value is None:
                return None
            if left.truth is False and self.python and left.const != other.value:
                return None if left.const is ... else FALSE
            return negate(left)
        if left is None:
            return None
        if left.link in (*Link.ERRORS, Link.MENTION):
            return self.matches(left, other, frame, at)
        if right is None:
            return None
        if left.const is not ... and type(left.const) is type(right.const):
            return Fact(left.const == right.const, left.const == right.const, left.link and Link.DECIDED)
        return Fact(False, False, left.link and Link.DECIDED) if left.truth is False and right.truth else None

    def _is_own_variable(self, var: Var, frame: Frame, at: int) -> bool:
        return (
            not self.walk.binder.program.holds_error(var)
            and self.values.of(frame, var, at).original.role is not None
            and self.ownership.is_own(self.values.of(frame, var, at))
        )

    def _order(self, op: str, args: tuple[Expr, ...], frame: Frame, at: int, state: State) -> Fact | None:
        left, right = self.fact(args[0], frame, at, state), self.fact(args[1], frame, at, state)
        if not left or not right or not isinstance(right.const, int):
            return None
        if left.link == Link.MENTION:
            if self.walk.failure is Failure.NOT_FOUND and right.const >= 200:
                return Fact(_ORDER[op](404, right.const), link=Link.DECIDED)
            return self.is_other(Test.FINAL)
        if isinstance(left.const, int) or left.truth is None:
            return None  # a loop's counter starts from a constant, but must not be unrolled
        if (op, right.const) in ((">", 0), (">=", 1)):
            return left._replace(const=...)
        return negate(left) if (op, right.const) in (("<=", 0), ("<", 1)) else None

    def _membership(self, member: Expr, within: Expr, frame: Frame, at: int, state: State) -> Fact | None:
        if type(member) is Const and member.value in DELETION_STAMP:
            return self.deleting(self.values.of(frame, within, at))
        left, right = self.fact(member, frame, at, state), self.fact(within, frame, at, state)
        if left and left.link == Link.MENTION:
            return self.matches(left, within, frame, at)
        if right and right.link == Link.MENTION:
            return self.matches(right, member, frame, at)
        if right and right.link and right.const is None:
            self.misused = True
        if (
            self.walk.situation.has_finalizer is not None
            and (value := self.values.of(frame, within, at).main).field in FINALIZERS
        ):
            return self.has_finalizer(value, state)
        return None

    def _is_instance(self, args: tuple[Expr, ...], frame: Frame, at: int, state: State) -> Fact | None:
        error = self.fact(args[0], frame, at, state)
        if not error or error.truth is False:
            return FALSE if error else None
        if not self.python:
            if error.link not in Link.ERRORS:
                return None
            names = [arg.name for arg in args[1:] if isinstance(arg, Global)]
            return (
                self.is_not_found(error)
                if any(map(says_not_found, names))
                else self.is_other(Test.UNREADABLE)
                if self.walk.failure is not Failure.NOT_FOUND
                else Fact(link=Link.DECIDED, test=Test.FAILED)
            )
        classes = [self.values.of(frame, arg, at) for arg in args[1:]]
        classes = [it for one in classes for it in (self.values.elements(one) or [one])]
        answers = [self._catches(error, one) for one in classes]
        return next((it for it in answers if it and it.truth), None) or next(
            (it for it in answers if not it or it.truth is None), answers[0] if answers else None
        )

    def _catches(self, error: Fact, kind: Value) -> Fact | None:
        """Whether `except kind` catches it."""
        name = (self.class_names(kind) or ("",))[0]
        link = error.link and Link.DECIDED
        if name in ("Exception", "BaseException"):
            return Fact(True, True, link, (link and Test.FAILED) or "")
        if isinstance(error.const, tuple):
            test = Test.NOT_FOUND if says_not_found(name) and self.walk.failure is Failure.NOT_FOUND else Test.FAILED
            return Fact(True, True, link, (link and test) or "") if name in error.const else FALSE
        is_builtin = bool(
            kind.imported and kind.name and kind.name.package in ("", "asyncio", "json", "kopf", "pydantic")
        )
        if error.link != Link.ERROR:
            return FALSE if error.origin and is_builtin else None
        if says_not_found(name):
            return FALSE if name in _NOT_A_RESPONSE and not self.walk.may_be_sentinel else self.is_not_found(error)
        if name in GENERAL_ERRORS or self._is_base_of_not_found(kind):
            return Fact(True, True, link, Test.FAILED)
        if is_builtin or says_specific(name):
            is_possible = not is_builtin or "Timeout" in name or name in ("OSError", "ConnectionError", "RuntimeError")
            return (
                self.is_other(Test.FINAL if says_final(name) and "Timeout" not in name else Test.SPECIFIC)
                if is_possible
                else FALSE
            )
        if self.walk.failure is Failure.NOT_FOUND:
            return self.is_other(Test.UNREADABLE) if self.walk.may_be_sentinel else FALSE
        return Fact(link=Link.DECIDED, test=Test.FAILED)

    def _is_base_of_not_found(self, kind: Value) -> bool:
        """A home-made client's general error, such as the base class of its NotFound."""
        name = (self.class_names(kind) or ("",))[0]
        return (
            kind.is_class
            and self.walk.may_be_sentinel
            and name.endswith(("ClientException", "ClientError", "ApiError", "APIError"))
        )


def negate(fact: Fact | None) -> Fact | None:
    if fact is None:
        return None
    if fact.link == Link.MENTION:
        return Fact(link=Link.DECIDED, test=Test.UNREADABLE, const=False)
    test = Test.FAILED if fact.link in Link.ERRORS else Test.RESULT if fact.link == Link.RESULT else fact.test
    link = fact.link and Link.DECIDED
    if fact.truth is None:
        # An open answer remembers in `const` which truth stands for "yes".
        return Fact(None, fact.const is False, link, test) if link else None
    return Fact(not fact.truth, not fact.truth, link, test)


def mention(facts: Iterable[Fact | None]) -> Fact | None:
    carrying = (*Link.ERRORS, Link.MENTION)
    return (
        MENTION
        if any(it and (it.link in carrying or (it.link == Link.DECIDED and it.truth and not it.test)) for it in facts)
        else None
    )


def combine(facts: list[Fact | None]) -> Fact | None:
    """Non-nil if any is, nil if all are."""
    present = [it for it in facts if it and it.truth]
    if present:
        return max(present, key=lambda it: it.link in Link.ERRORS)
    return NIL if facts and all(it and it.truth is False for it in facts) else None


def _names_not_found(const: object) -> bool:
    names = (const.name,) if isinstance(const, Global) else const if isinstance(const, tuple) else ()
    return any(says_not_found(name) for name in names)
