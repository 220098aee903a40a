"""Lowers statements."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import libcst as cst

from reconlint.ir.expressions import NIL, UNKNOWN, Attr, Closure, Const, Expr, Global, Index, Op, Var
from reconlint.ir.instructions import Branch, Catch, Instruction, Jump, Label, Raise, Return
from reconlint.languages.python.builder import MAX_INSTRUCTIONS, TooLarge
from reconlint.languages.python.expressions import OPERATORS, Expressions
from reconlint.languages.python.scopes import Scope, resolve
from reconlint.languages.python.syntax import descendants, dotted, pairs_up

if TYPE_CHECKING:
    from reconlint.languages.python.functions import PythonFunction

_SUPPRESS: Final = Global("contextlib", "suppress")
_DELETE: Final = Op("delete", ())


class _Loop(NamedTuple):
    head: Label
    end: Label
    cleanups: int  # how many `finally`s lie outside it


class _Cleanup(NamedTuple):
    """A `finally` body, with the surroundings of its `try`."""

    body: cst.BaseSuite
    handler: Label | None
    loop: _Loop | None
    caught: Var | None


class Statements(Expressions):
    def __init__(self, function: PythonFunction, scope: Scope) -> None:
        super().__init__(function, scope)
        self._cleanups: tuple[_Cleanup, ...] = ()
        self._loop: _Loop | None = None
        self._caught: Var | None = None

    def body(self, suite: cst.BaseSuite | cst.Module) -> list[Instruction]:
        self._suite(suite)
        last: cst.CSTNode = suite.body[-1] if suite.body else suite
        if isinstance(last, cst.SimpleStatementLine):
            last = last.body[-1]
        if type(last) is not cst.Return or not self.code:
            self.code.append(Return((NIL,), self.anchor(last)))
        for step in self.code if self.yields else ():
            if isinstance(step, Return):
                step.values = (UNKNOWN,)  # the caller gets a generator
        return self.finish()

    def result(self, node: cst.BaseExpression) -> list[Instruction]:
        """The body of a lambda or an initializer."""
        self.code.append(Return((self.value(node),), self.anchor(node)))
        return self.finish()

    def _suite(self, suite: Any) -> None:
        if len(self.code) > MAX_INSTRUCTIONS:
            raise TooLarge
        for statement in suite.body:
            if lower := _LOWER.get(type(statement)):
                lower(self, statement)

    def _expression(self, node: cst.Expr) -> None:
        value = _awaited(node.value)
        if type(value) is cst.Call:
            self.call(value, ())
        else:
            self.value(value)

    def _assign(self, node: cst.Assign) -> None:
        if len(node.targets) == 1:
            self._set(node.targets[0].target, node.value, node)
            return
        value = self.keep(self.value(node.value), node)
        for assigned in node.targets:
            self.store(assigned.target, value, node)

    def _annotated(self, node: cst.AnnAssign) -> None:
        if node.value:
            self._set(node.target, node.value, node)

    def _set(self, target: cst.BaseExpression, source: cst.BaseExpression, at: cst.CSTNode) -> None:
        source = _awaited(source)
        if type(target) is cst.Name and type(source) is cst.Call:
            var = self.value(target)
            if type(var) is Var and var.owner is self.function:
                if (value := self.call(source, (var,))) is not var:
                    self.assign(var, value, at)
                return
        sequences = (cst.Tuple, cst.List)
        if isinstance(target, sequences) and isinstance(source, sequences) and pairs_up(target, source):
            values = [self.keep(self.value(element.value), at) for element in source.elements]
            for element, kept in zip(target.elements, values, strict=True):
                self.store(element.value, kept, at)
        else:
            self.store(target, self.value(source), at)

    def _augmented(self, node: cst.AugAssign) -> None:
        target = self.value(node.target)
        self.assign(target, Op(OPERATORS.get(type(node.operator), "?"), (target, self.value(node.value))), node)

    def _delete(self, node: cst.Del) -> None:
        pending: list[cst.BaseExpression] = [node.target]
        while pending:
            target = pending.pop()
            if isinstance(target, (cst.Tuple, cst.List)):
                pending += (element.value for element in reversed(target.elements))
            else:
                self.store(target, _DELETE, node)

    def _define(self, node: cst.FunctionDef) -> None:
        function = self.function.module.definitions[node]
        if function.outer:
            self.assign(self.value(node.name), Closure(function), node.name)

    def _pass(self, node: cst.Pass) -> None:
        self.code.append(Jump(Label(len(self.code) + 1), self.anchor(node)))

    def _return(self, node: cst.Return) -> None:
        value = self.value(node.value) if node.value else NIL
        if self._cleanups and type(value) is not Const:
            value = self.keep(value, node)
        self._clean_up(0)
        self.code.append(Return((value,), self.anchor(node)))

    def _break_or_continue(self, node: cst.Break | cst.Continue) -> None:
        if loop := self._loop:
            self._clean_up(loop.cleanups)
            self.code.append(Jump(loop.end if type(node) is cst.Break else loop.head, self.anchor(node)))

    def _raise(self, node: cst.Raise) -> None:
        value = self.value(node.exc) if node.exc else self._caught or UNKNOWN
        cause = self.value(node.cause.item) if node.cause else None
        self.code.append(Raise(value, self.anchor(node), self.handler, cause))

    def _assert(self, node: cst.Assert) -> None:
        yes, no = Label(), Label()
        self._test(node.test, yes, no, (yes, no))
        self.place(no)
        if node.msg:
            self.value(node.msg)
        self.code.append(Raise(Global("", "AssertionError"), self.anchor(node), self.handler))
        self.place(yes)

    def _if(self, node: cst.If) -> None:
        end = Label()
        clause: cst.If | cst.Else | None = node
        while isinstance(clause, cst.If):
            otherwise = Label()
            self.condition(clause.test, otherwise)
            self._suite(clause.body)
            clause = clause.orelse
            if clause:
                self.code.append(Jump(end))
            self.place(otherwise)
        if clause:
            self._suite(clause.body)
        self.place(end)

    def _for(self, node: cst.For) -> None:
        done = Label()
        self._loop_body(node, self.loop(node, self.value(node.iter), done), done)

    def _while(self, node: cst.While) -> None:
        head, done = self.place(Label()), Label()
        if not (isinstance(node.test, (cst.Name, cst.Integer)) and node.test.value in ("True", "1")):
            self.condition(node.test, done)
        self._loop_body(node, head, done)

    def _loop_body(self, node: cst.For | cst.While, head: Label, done: Label) -> None:
        outside, end = self._loop, Label()
        self._loop = _Loop(head, end, len(self._cleanups))
        self._suite(node.body)
        self._loop = outside
        self.code.append(Jump(head))
        self.place(done)
        if node.orelse:
            self._suite(node.orelse.body)
        self.place(end)

    def _try(self, node: cst.Try | cst.TryStar) -> None:
        if not node.finalbody:
            self._try_except(node)
            return
        outside, catch, end = self.handler, Label(), Label()
        cleanups = self._cleanups
        self._cleanups += (_Cleanup(node.finalbody.body, outside, self._loop, self._caught),)
        self.handler = catch
        if node.handlers:
            self._try_except(node)
        else:
            self._suite(node.body)
        self.handler, self._cleanups = outside, cleanups
        self._suite(node.finalbody.body)
        self.code.append(Jump(end))
        error = self._catch(catch, node.finalbody)
        caught, self._caught = self._caught, error
        self._suite(node.finalbody.body)
        self._caught = caught
        self.code.append(Raise(error, self.anchor(node.finalbody), outside, implicit=True))
        self.place(end)

    def _try_except(self, node: cst.Try | cst.TryStar) -> None:
        catch, end = self._guarded(partial(self._try_body, node)), Label()
        if node.orelse:
            self._suite(node.orelse.body)
        self.code.append(Jump(end))
        error = self._catch(catch, node.handlers[0])
        caught, self._caught = self._caught, error
        for clause in node.handlers:
            otherwise = Label()
            if clause.type:
                self.branch(Op("is", (error, *self.classes(clause.type))), otherwise, clause.type)
            if clause.name:
                self.store(clause.name.name, error, clause.name.name)
            self._suite(clause.body)
            self.code.append(Jump(end))
            self.place(otherwise)
        self._caught = caught
        if node.handlers[-1].type:
            self.code.append(Raise(error, self.anchor(node.handlers[0]), self.handler, implicit=True))
        self.place(end)

    def _try_body(self, node: cst.Try | cst.TryStar) -> None:
        """Only calls and `raise` lead to a handler, so a body with neither gets a way there of its own."""
        if self.handler and not any(type(inner) in (cst.Call, cst.Raise) for inner in descendants(node.body)):
            self.branch(UNKNOWN, self.handler, node.handlers[0])
        self._suite(node.body)

    def _guarded(self, lower: Callable[[], None]) -> Label:
        """Lowers code whose exceptions go to the label that this gives."""
        outside, catch = self.handler, Label()
        self.handler = catch
        lower()
        self.handler = outside
        return catch

    def _catch(self, label: Label, at: cst.CSTNode) -> Var:
        self.place(label)
        error = self.temporary()
        self.code.append(Catch(error, self.anchor(at)))
        return error

    def _clean_up(self, depth: int) -> None:
        """Runs the `finally` bodies that a jump leaves, innermost first."""
        saved = self._cleanups, self.handler, self._loop, self._caught
        while len(self._cleanups) > depth:
            body, self.handler, self._loop, self._caught = self._cleanups[-1]
            self._cleanups = self._cleanups[:-1]
            self._suite(body)
        self._cleanups, self.handler, self._loop, self._caught = saved

    def _with(self, node: cst.With, start: int = 0) -> None:
        for position, item in enumerate(node.items[start:], start):
            manager = item.item
            parts = dotted(manager.func) if isinstance(manager, cst.Call) else ()
            if isinstance(manager, cst.Call) and parts and resolve(self.scope, parts) == _SUPPRESS:
                self._suppress(manager, partial(self._with, node, position + 1))
                return
            if item.asname:
                self._set(item.asname.name, manager, item)
            else:
                self.value(manager)
        self._suite(node.body)

    def _suppress(self, manager: cst.Call, lower: Callable[[], None]) -> None:
        catch, otherwise, end = self._guarded(lower), Label(), Label()
        self.code.append(Jump(end))
        error = self._catch(catch, manager)
        classes = [caught for arg in manager.args for caught in self.classes(arg.value)]
        self.branch(Op("is", (error, *classes)), otherwise, manager)
        self.code += (Jump(Label(len(self.code) + 1), self.anchor(manager)), Jump(end))
        self.place(otherwise)
        self.code.append(Raise(error, self.anchor(manager), self.handler, implicit=True))
        self.place(end)

    def _match(self, node: cst.Match) -> None:
        subject, end = self.value(node.subject), Label()
        for case in node.cases:
            yes, no = arms = Label(), Label()
            self._pattern(case.pattern, subject, no, arms)
            if case.guard:
                self._test(case.guard, yes, no, arms)
            self.place(yes)
            self._suite(case.body)
            self.code.append(Jump(end))
            self.place(no)
        self.place(end)

    def _pattern(self, node: cst.CSTNode, subject: Expr, no: Label, arms: tuple[Label, Label]) -> None:
        """Runs on when the subject matches."""

        def require(test: Expr) -> None:
            self.code.append(Branch(test, Label(len(self.code) + 1), no, arms, self.anchor(at)))

        at = node
        parts: list[tuple[cst.CSTNode, Expr]] = []
        name = None
        if isinstance(node, (cst.MatchValue, cst.MatchSingleton)):
            at = node.value
            require(Op("==", (subject, self.value(node.value))))
        elif isinstance(node, cst.MatchOr):
            matched = Label()
            for alternative in node.patterns[:-1]:
                otherwise = Label()
                self._pattern(alternative.pattern, subject, otherwise, arms)
                self.code.append(Jump(matched))
                self.place(otherwise)
            self._pattern(node.patterns[-1].pattern, subject, no, arms)
            self.place(matched)
        elif isinstance(node, cst.MatchAs):
            parts = [(node.pattern, subject)] if node.pattern else []
            name = node.name
        elif isinstance(node, cst.MatchStar):
            name = node.name
        elif isinstance(node, cst.MatchClass):
            require(Op("is", (subject, self.value(node.cls))))
            parts = [(element.value, Op("?", (subject,))) for element in node.patterns]
            parts += [(element.pattern, Attr(subject, element.key.value)) for element in node.kwds]
        elif isinstance(node, cst.MatchMapping):
            require(UNKNOWN)
            parts = [(element.pattern, Index(subject, self.value(element.key))) for element in node.elements]
            name = node.rest
        elif isinstance(node, (cst.MatchList, cst.MatchTuple)):
            require(UNKNOWN)
            parts = [(getattr(element, "value", element), Op("?", (subject,))) for element in node.patterns]
        for pattern, part in parts:
            self._pattern(pattern, part, no, arms)
        if name:
            self.store(name, subject, name)


def _awaited(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.expression if type(node) is cst.Await else node


_LOWER: Final[dict[type, Callable[[Statements, Any], None]]] = {
    cst.SimpleStatementLine: Statements._suite,
    cst.Expr: Statements._expression,
    cst.Assign: Statements._assign,
    cst.AnnAssign: Statements._annotated,
    cst.AugAssign: Statements._augmented,
    cst.Del: Statements._delete,
    cst.FunctionDef: Statements._define,
    cst.Pass: Statements._pass,
    cst.Return: Statements._return,
    cst.Break: Statements._break_or_continue,
    cst.Continue: Statements._break_or_continue,
    cst.Raise: Statements._raise,
    cst.Assert: Statements._assert,
    cst.If: Statements._if,
    cst.For: Statements._for,
    cst.While: Statements._while,
    cst.Try: Statements._try,
    cst.TryStar: Statements._try,
    cst.With: Statements._with,
    cst.Match: Statements._match,
}
