"""Whether a controller's users look to its status for trouble, and the troubles of a deletion that are no errors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from posixpath import basename

from reconlint.analysis.binding.error_variables import holds_error
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.deletion.cleanup import Cleanup, on_the_way
from reconlint.analysis.roots import Framework, Root
from reconlint.analysis.scenario import DELETING, DROP, Ending, Moment, Stop, Watch
from reconlint.analysis.values import STATUS, Role, Value
from reconlint.frameworks.intent import JOB_FAILED, JOBS, can_show_trouble, marks_completion, names_identifier
from reconlint.frameworks.words import ASKS
from reconlint.ir.declarations import Class
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global, Op, Var

_SAVES = Kind.STATUS_WRITE | Kind.WRITE | Kind.ESCAPE


@lru_cache(maxsize=1)
def shows_trouble_in_status(controller: Controller) -> bool:
    """Whether the controller is seen to set a condition or a cause. Under kopf, that is in another handler."""
    fields = _status_fields(controller)
    if "Conditions" not in fields and any(map(marks_completion, fields)):  # its reason is that of a finished operation
        return False
    for one in _handlers(controller):
        for change in filter(_is_own_word, one.events(Kind.STATUS_CHANGE)):
            is_whole = "Conditions" in fields and change.detail is not None and change.detail.field in STATUS
            if is_whole or any(map(can_show_trouble, _names(one, change))):
                return True
    return False


def may_be_told_elsewhere(controller: Controller, call: Event) -> bool:
    """Whether code that was not followed is placed to record the failure: a caller, or an implementation."""
    if not controller.python and controller.first_read is None and not controller.events(_SAVES):
        return True  # whoever hands in the object saves its status, and sees the error
    site = call.site
    if not site.signature or not site.receiver or site.callees:
        return False
    return bool(controller.binder.symbols.implementations(controller.values.type_of(site.receiver), site.name))


def waits(controller: Controller) -> list[Cleanup]:
    """The deletion path's waits, which fail by timing out: a library's polls, and helpers named for waiting."""
    sites = (site for frame in controller.frames for site in frame.active)
    named = [Event(Kind.WAIT, site) for site in sites if site.entered and site.words[:1] == ("wait",)]
    return on_the_way(controller, [*controller.events(Kind.WAIT), *named])


def untold_job_failures(controller: Controller) -> Iterator[Ending]:
    """Deletion passes that find a Job failed and change nothing. Each one's mark is the branch that finds it."""

    def step(found: Event | None, moment: Moment) -> Event | Stop | None:
        site = moment.event.site
        if moment.kind != Kind.BRANCH:
            return DROP if found else None
        is_found = _finds_failed_job(site, not moment.failed) and _only_when_deleting(controller, site)
        return moment.event if not found and is_found else found

    if any(JOB_FAILED in frame.function.text for frame in controller.frames):
        kinds = Kind.BRANCH | Kind.STATUS_CHANGE | Kind.FINALIZER_REMOVE | Kind.DELETE
        yield from (it for it in controller.follow(DELETING, Watch(kinds, step)) if it.mark)


def _only_when_deleting(controller: Controller, branch: Site) -> bool:
    near = [site for site in branch.frame.active if site.index < branch.index][-1:] or branch.stack[-2:-1]
    return any(map(controller.on_deletion_path, near))


def _finds_failed_job(site: Site, truth: bool) -> bool:
    test = getattr(site.frame.code[site.index], "test", None)
    return isinstance(test, Op) and test.op == ("==" if truth else "!=") and Global(JOBS, JOB_FAILED) in test.args


def _is_own_word(change: Event) -> bool:
    """Whether the controller says this of its own object. A patch helper only carries over what others have set."""
    if change.object and change.object.root.original.role is Role.OTHER:
        return False
    return not any(it.name == "Patch" and not it.closures for it in change.site.stack[:-1])


def _status_fields(controller: Controller) -> list[str]:
    """The status may be built where that cannot be followed, but its type shows what it holds."""
    writes = controller.events(Kind.STATUS_WRITE | Kind.STATUS_CHANGE) if not controller.python else ()
    own = next((it.object for it in writes if controller.is_own(it.object)), None)
    status = controller.values.class_of(controller.values.child(own, "Status")) if own else None
    if not status:
        return []
    bases = map(controller.binder.symbols.declaration, status.bases)
    return [field for it in (status, *bases) if isinstance(it, Class) for field in it.fields]


def _handlers(controller: Controller) -> Iterator[Controller]:
    yield controller
    program = controller.binder.program
    for root in program.roots if controller.framework is Framework.KOPF else ():
        if root is not controller.root and _resource(root) == _resource(controller.root):
            yield Controller(program, root, controller.strict)


def _resource(root: Root) -> set[object]:
    args = root.decorator.args if root.decorator else ()
    named = (getattr(arg, "value", arg) for arg in args if not getattr(arg, "package", "").startswith("kopf"))
    return {it for it in named if isinstance(it, str | tuple)}


def _names(controller: Controller, change: Event) -> Iterator[str]:
    if change.detail and names_identifier(change.detail.field):
        return
    yield from (change.site.name, basename(change.site.package))  # `conditions.Set`
    if not change.site.is_call:  # `status.Detail = err.Error()`
        makers = [it.origin for it in controller.values.arguments(change.site) if it.origin]
        yield from (it.name for it in makers if ASKS.isdisjoint(it.words[:1]))
        quoted = (arg for it in makers if it.name == "Sprintf" for arg in it.args)
        yield from ("error" for it in quoted if isinstance(it, Var) and holds_error(it))
    elif controller.python and change.site.name == "update":  # `patch.status.update({"message": ...})`
        given = controller.values.arguments(change.site)
        yield from (key for it in given for key, _ in controller.values.entries(it.main) if key)
    value: Value | None = change.detail
    if value:
        yield from (key for key, _ in controller.values.entries(value.main) if key)
    while value:
        yield value.field
        value = value.parent
