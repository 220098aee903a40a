"""Tells the branches that decide whether to write, such as `if changed`, from all others."""

from __future__ import annotations

from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.buffers import OTHER_WORK, WRITES
from reconlint.analysis.values import finalizers_owner
from reconlint.frameworks import subresources
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Const, Op, Var
from reconlint.ir.instructions import Branch, Call, Jump
from reconlint.ir.shape import NEVER

# How many instructions past the meeting of its arms a branch can still be said to decide.
_REACH = 200


def guards(site: Site, truth: bool, kind: int) -> bool:
    """Whether going this way at a branch is a decision to write, as in `if changed { save() }`."""
    frame = site.frame
    branch = frame.code[site.index]
    if not frame.holds & (WRITES | Kind.ESCAPE) or not isinstance(branch, Branch) or tests_error(frame, site.index):
        return False
    taken, other = (branch.yes, branch.no) if truth else (branch.no, branch.yes)
    # Most branches are settled before their arms meet, which spares a search to the function's end for each.
    meeting = frame.shape.meeting(taken.index, other.index)
    if not any(_next_work(site, arm.index, kind, meeting) for arm in (taken, other)):
        return False
    last = meeting + _REACH
    ahead = _next_work(site, taken.index, kind, last=last) - _next_work(site, other.index, kind, last=last)
    return any(it.holds & kind or _may_save(it) for it in ahead) and not any(it.holds & OTHER_WORK for it in ahead)


def passes_flag(site: Site, leaves: list[Event], kind: int) -> bool:
    """Whether the way out from a site leads past `if changed { save() }`, whatever is known about the flag."""
    starts = {it.frame: it.index for it in site.stack}
    for leave in leaves:
        frame = leave.site.frame
        for at in range(starts.get(frame, leave.site.index), leave.site.index):
            branch = frame.code[at]
            if isinstance(branch, Branch) and isinstance(branch.test, Var) and guards(Site(frame, at), True, kind):
                return True
    return False


def tests_finalizers(controller: Controller, site: Site) -> bool:
    branch = site.frame.code[site.index]
    found = [controller.values.argument(site, branch.test)] if isinstance(branch, Branch) else []
    for _ in range(4):
        if any(
            finalizers_owner(it) or (it.origin and it.origin.meaning.effect is Effect.TESTS_FINALIZER) for it in found
        ):
            return True
        found = [part for it in found for part in controller.values.parts(it)]
    return False


def tests_error(frame: Frame, at: int) -> bool:
    """Whether an instruction is a branch whose whole condition compares an error with nil."""
    branch = frame.code[at]
    if not (isinstance(branch, Branch) and isinstance(branch.test, Op) and branch.test.op in ("==", "!=")):
        return False
    var, other = branch.test.args
    is_whole = {branch.yes.index, branch.no.index} == {arm.index for arm in branch.arms}
    if not (is_whole and isinstance(var, Var) and isinstance(other, Const) and other.value is None):
        return False
    place = frame.shape.reaching(var, at)[0]
    made = frame.code[place] if place >= 0 else None
    return (isinstance(made, Call) and made.results[-1:] == (var,)) or is_error_type(var.type)


def _next_work(branch: Site, start: int, kind: int, end: int = -1, last: int = NEVER) -> set[Site]:
    """The first calls on the ways from one arm of a branch that change something outside the process."""
    frame, found, pending, seen = branch.frame, set(), [start] if start != end else [], {start, branch.index, end}
    for at in pending:
        site = frame.sites.get(at)
        if site and (site.holds & (OTHER_WORK | WRITES) or _may_save(site)):
            found.add(site)
            if site.holds & (OTHER_WORK | kind):
                continue
        instruction = frame.code[at]
        following = (instruction.target.index,) if isinstance(instruction, Jump) else frame.shape.onward(at)
        onward = [to for to in following if to not in seen and to <= last]
        seen.update(onward)
        pending += onward
    return found


def _may_save(site: Site) -> bool:
    """A call that is named as a write but shows none, such as an asynchronous updater."""
    is_unexplained = not site.holds & (WRITES | Kind.STATUS_CHANGE) or site.holds & Kind.ESCAPE
    return bool(is_unexplained) and not site.known and site.is_call and bool(subresources.SAVES.match(site.name))
