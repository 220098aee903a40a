"""What an assignment does to a path."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reconlint.analysis.binding.error_variables import holds_error
from reconlint.analysis.facts import Fact, Flag, Link, Retry, State, mention
from reconlint.frameworks.words import says_error
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Expr, Index, Op, Var
from reconlint.ir.instructions import Assign

if TYPE_CHECKING:
    from reconlint.analysis.walking.walker import Run


def perform(run: Run, at: int, assign: Assign, state: State) -> bool:
    """Returns whether the path goes on."""
    walk, target = run.walk, assign.target
    failed = state.flags & Flag.FAILED
    if type(target) is Op and target.args and target.args[0] in run.frame.shape.error_pointers:
        target = target.args[0]
    fact = run.fact(assign.value, at, state) if failed or type(target) is Var or state.locals else None
    if type(target) is Var:
        set_variable(run, target, fact, state)
    elif type(target) is Attr or type(target) is Index:
        _store(run, at, target, fact, state)
    elif fact and fact.link in Link.ERRORS:
        state.flags |= Flag.GUESSED  # sent to a channel or kept in a global, where it cannot be followed
    if not run.survives_use(at, state):
        return False
    uses = bool(failed and mention([fact]))
    site = run.frame.sites.get(at)
    if site and site.events:
        if walk.surveying:
            walk.survey.note(site, state)
        if not all(run.show(event, state, uses=uses) for event in site.events):
            return False
    if failed and walk.watch.kinds & Kind.STEP:
        fills_empty = site and site.receiver and walk.empty and site.receiver.within(walk.empty)
        if state.follows or fills_empty:
            filled = (
                walk.binder.values.of(run.frame, target.base, at).root if isinstance(target, Attr | Index) else None
            )
            return run.show(run.site(at).passing(Kind.STEP, filled), state, uses=uses)
    return True


def set_variable(run: Run, var: Var, fact: Fact | None, state: State) -> None:
    if fact and state.flags & Flag.FAILED:
        was = state.get(var)
        is_error = not run.walk.judge.python and (
            bool(was and was.link in Link.ERRORS) or (bool(var.name or var.type) and holds_error(var))
        )
        fact = _as_error(fact, state) if is_error else _decided(fact) if state.arms else fact
    state.set(var, fact)


def _as_error(fact: Fact, state: State) -> Fact:
    """An error that is made from the failure, or because of it, stands for it."""
    if fact.link == Link.MENTION:
        return Fact(True, link=Link.HIDDEN)
    if fact.truth is False:
        return fact._replace(link=Link.NONE)
    is_new = fact.truth and not fact.link and fact.const is not ... and not fact.origin
    return fact._replace(link=Link.REPLACED) if is_new and state.follows else fact


def _decided(fact: Fact) -> Fact:
    """A constant that is set because of the failure depends on it too."""
    is_constant = not fact.link and fact.const is not ... and fact.const is not Retry.NONE
    return fact._replace(link=Link.DECIDED) if is_constant else fact


def _store(run: Run, at: int, target: Attr | Index, fact: Fact | None, state: State) -> None:
    base = target.base
    name = target.name if type(target) is Attr else ""
    whole = state.get(base) if type(base) is Var else None
    if whole and whole.link and whole.const is None and (name or run.walk.judge.python):
        run.walk.judge.misused = True
    if type(base) is Var and name.startswith("Requeue"):
        retry = Retry.AFTER if name == "RequeueAfter" else Retry.NOW
        if not (whole and whole.const is Retry.AFTER and retry is Retry.NOW):
            asks = not fact or fact.truth is not False
            state.set(base, Fact(True, retry, origin=run.site(at)) if asks else None)
        return
    if state.flags & Flag.FAILED:
        if fact:
            fact = _as_error(fact, state) if says_error(name) else _decided(fact) if state.follows else fact
        if name:
            _keep_in_field(run, at, base, name, fact, state)
        if _taints_holder(run, at, target, fact, state):
            return
    if whole and not whole.truth and type(base) is Var:
        state.set(base, None)  # it is no longer empty


def _keep_in_field(run: Run, at: int, base: Expr, name: str, fact: Fact | None, state: State) -> None:
    """Errors are followed into any field; flags and texts only into a scope that holds the own object."""
    walk, link = run.walk, fact.link if fact else Link.NONE
    if not (link or state.shared or walk.empty):
        return
    holder = walk.binder.values.of(run.frame, base, at).main
    if link in Link.ERRORS or (link and not holder.root.is_buffer and walk.binder.ownership.carries(holder.root)):
        state.share((holder, name), fact)
    else:
        state.share((holder, name), Fact() if walk.empty and holder.within(walk.empty) else None)


def _taints_holder(run: Run, at: int, target: Attr | Index, fact: Fact | None, state: State) -> bool:
    """A local map or struct that is given the failure holds it from then on."""
    root = target.base
    while isinstance(root, Attr | Index):
        root = root.base
    is_entry = type(target) is Index
    if type(root) is not Var or root in run.frame.function.params:
        return False
    if not mention([fact]) and not (is_entry and state.follows):
        return False
    is_map = is_entry and root is target.base
    if is_map and fact and fact.link in Link.ERRORS:
        state.set(root, Fact(True, link=fact.link))
    elif is_map or not run.walk.binder.values.of(run.frame, root, at).is_buffer:
        state.set(root, Fact(True, link=Link.MENTION if mention([fact]) else Link.DECIDED))
    return True
