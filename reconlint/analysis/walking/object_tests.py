"""Answers the questions that code asks of the own object: whether it is being deleted, and has its finalizer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reconlint.analysis.facts import FALSE, NIL, SOMETHING, TRUE, Fact, Flag, State, negate
from reconlint.analysis.frames import Frame
from reconlint.analysis.values import DELETION_STAMP, Value, finalizers_owner
from reconlint.ir.expressions import Attr, Expr, Op, Var

if TYPE_CHECKING:
    from reconlint.analysis.walking.walker import Walk


class ObjectTests:
    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.values = walk.binder.values
        self.ownership = walk.binder.ownership
        self.python = self.values.python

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

    def is_own_variable(self, var: Var, frame: Frame, at: int) -> bool:
        return (
            not self.walk.binder.program.holds_error(var)
            and self.values.of(frame, var, at).original.role is not None
            and self.ownership.is_own(self.values.of(frame, var, at))
        )

    def deleting_flag(self, holder: Value) -> Fact | None:
        """A field such as `deleting`, on a scope or a model that holds the own object."""
        is_data = holder.root.is_buffer and (holder.parent or not self.python)
        if is_data or not self.ownership.own or not self.ownership.carries(holder):
            return None
        stamp = self.deleting(self.ownership.own)
        return stamp and (TRUE if stamp.truth else FALSE)
