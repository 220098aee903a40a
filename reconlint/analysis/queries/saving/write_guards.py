"""Tells the branches that decide whether to write, such as `if changed`, from all others."""

from __future__ import annotations

from functools import lru_cache

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import singles_out_error, tested_error
from reconlint.analysis.queries.buffers import OTHER_WORK
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.guards import enclosing
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.values import Value, finalizers_owner, status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import subresources
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Const, Expr, Op, Var
from reconlint.ir.instructions import Branch


def guards(frame: Frame, at: int, truth: bool, kind: int, buffer: Value | None = None) -> bool:
    """Whether going this way at a branch is a decision to write, as in `if changed { save() }`."""
    saves, other_work = _only_ahead(frame, at, truth, kind)
    return bool(saves) and not other_work & ~_upserts(frame, buffer)


def may_guard(frame: Frame, at: int, truth: bool, kind: int, buffer: Value | None = None) -> bool:
    """The same, but the helper that writes may do other work as well."""
    saves, other_work = _only_ahead(frame, at, truth, kind)
    return bool(saves) and not other_work & ~saves & ~_upserts(frame, buffer)


def passes_flag(site: Site, leaves: list[Event], kind: int) -> bool:
    """Whether the way out from a site leads past `if changed { save() }`, whatever is known about the flag."""
    starts = {it.frame: it.index for it in site.stack}
    for leave in leaves:
        frame = leave.site.frame
        start = starts.get(frame, 0)
        for at in range(start, leave.site.index):
            if _tests_flag(frame, at) and flows(frame, start, at) and guards(frame, at, True, kind):
                return True
    return False


def finds_no_change(controller: Controller, site: Site, truth: bool, buffer: Value | None, since: Site) -> bool:
    """Whether this answer at a branch says that the buffer equals what it was, or that its setter changed nothing."""
    branch = site.frame.code[site.index]
    flag = branch.test if isinstance(branch, Branch) else None
    lists_differences = isinstance(flag, Op) and flag.op in ("==", "!=", ">") and _is_zero(flag.args[1])
    if isinstance(flag, Op) and lists_differences:  # `cmp.Diff(old, new) != ""`
        listed, truth = flag.args[0], truth == (flag.op == "==")
        flag = listed.args[0] if isinstance(listed, Op) and listed.op == "len" else listed
    made = site.frame.shape.reaching(flag, site.index) if isinstance(flag, Var) else []
    call = site.frame.sites.get(made[0]) if len(made) == 1 else None
    if not (call and call.is_call and buffer) or (call.frame is since.frame and call.index < since.index):
        return False
    if call.known and any(it.kind == Kind.STATUS_CHANGE and it.object is buffer for it in call.events):
        return not truth and call is since
    compares = "equal" in call.words or (lists_differences and "diff" in call.words)
    compared = controller.values.operands(call) if truth and compares else ()
    return any(buffer in (it.main, status_owner(it), finalizers_owner(it)) for it in compared)


def is_only_on_change(controller: Controller, write: Event) -> bool:
    """Whether it is a status write behind a comparison of that status with an earlier one."""
    sites = write.site.stack if write.kind == Kind.STATUS_WRITE else ()
    tests = ((controller.binder.calls.site(it.frame, it.at), it.holds) for site in sites for it in enclosing(site))
    return any(finds_no_change(controller, test, not holds, write.object, Site(test.frame, 0)) for test, holds in tests)


def _is_zero(expr: Expr) -> bool:
    return isinstance(expr, Const) and not expr.value


def _tests_flag(frame: Frame, at: int) -> bool:
    branch, call = frame.code[at], frame.sites.get(at - 1)
    is_about_deletion = call is not None and call.meaning.effect in (Effect.IS_ZERO, Effect.TESTS_DELETING)
    return isinstance(branch, Branch) and isinstance(branch.test, Var) and not is_about_deletion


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


@lru_cache(maxsize=256)
def _upserts(frame: Frame, buffer: Value | None) -> int:
    """Bits for the calls that create only the buffer itself, which is one more way to save it."""
    calls = (it for it in frame.active if it.holds & OTHER_WORK == Kind.CREATE)
    return sum(
        1 << call.index
        for call in (calls if buffer else ())
        if all(it.object is buffer for it in events_under(call) if it.kind == Kind.CREATE)
    )


def _only_ahead(frame: Frame, at: int, truth: bool, kind: int) -> tuple[int, int]:
    """Bits for the saves, and for the other work, that come next on this way only.

    One sort of error may be let past a write on further conditions, so there the other way does not count.
    """
    branch = frame.code[at]
    if not frame.holds & (Kind.ANY_WRITE | Kind.ESCAPE) or not isinstance(branch, Branch):
        return 0, 0
    taken, other = (branch.yes, branch.no) if truth else (branch.no, branch.yes)
    following, saves, other_work = _next_work(frame, kind)
    ahead = following[taken.index] & ~(0 if singles_out_error(frame, at) else following[other.index])
    return (ahead & saves, ahead & other_work) if ahead & saves and not tested_error(frame, at) else (0, 0)


@lru_cache(maxsize=256)
def _next_work(frame: Frame, kind: int) -> tuple[list[int], int, int]:
    """For each instruction, a bit for each of the first calls from there that change something outside the process.

    Then the bits of those that may save, and of those that do other work.
    """
    saves = sum(1 << at for at, it in frame.sites.items() if it.holds & kind or _may_save(it))
    other_work = sum(1 << it.index for it in frame.active if it.holds & OTHER_WORK)
    stops = {it.index for it in frame.active if it.holds & (OTHER_WORK | kind)}
    following, work = [0] * (len(frame.code) + 1), saves | other_work
    for head, end in frame.shape.loops.items():  # the next turn
        following[end] = other_work & (1 << end) - (1 << head)
    for at in reversed(range(len(frame.code))):
        following[at] |= work & 1 << at
        for to in () if at in stops else frame.shape.onward(at):
            following[at] |= following[to]
    return following, saves, other_work


def _may_save(site: Site) -> bool:
    """A call that is named as a write but shows none, such as an asynchronous updater."""
    is_unexplained = not site.holds & (Kind.ANY_WRITE | Kind.STATUS_CHANGE) or site.holds & Kind.ESCAPE
    return bool(is_unexplained) and not site.known and site.is_call and bool(subresources.SAVES.match(site.name))
