"""Whether a cleanup step can meet NotFound on every try."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Place, Site
from reconlint.analysis.queries.cleanup import Cleanup, precedes, with_callers
from reconlint.frameworks.words import says_not_found, verb, words
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind, Meaning
from reconlint.ir.expressions import Attr, Compose, Const, Expr, Global, Op, Var
from reconlint.ir.instructions import Branch, Call, Raise, Return


def is_finalize_hook(controller: Controller) -> bool:
    """Whether it is a Python handler that a home-made framework runs while the object waits to be finalized."""
    function = controller.root.function
    return controller.python and controller.is_open and words(function.name)[:2] == ("on", "finalize")


def is_looked_up_first(controller: Controller, cleanup: Cleanup) -> bool:
    """Whether a read or list comes first, so that the next try finds nothing to delete."""
    is_looped = any(site.frame.shape.loop_around(site.index) is not None for site in cleanup.way)
    for read in controller.events(Kind.READ | Kind.LIST):
        if read.external != cleanup.call.external or controller.is_own(read.object):
            continue
        is_related = (read.kind == Kind.LIST and is_looped) or _may_be_same(controller, read, cleanup.call)
        if is_related and precedes(with_callers(controller, read.site), cleanup.way):
            return True
    return False


def deleted_after(read: Event, deletes: list[Cleanup]) -> Event | None:
    """The delete of what this call reads."""
    for delete in (it.call for it in deletes if not it.call.external):
        if read.object and delete.object and read.object.original is delete.object.original:
            return delete
        is_next = delete.site.frame is read.site.frame and read.site.index < delete.site.index
        if is_next and not delete.object and _client_name(read) == _client_name(delete):
            return delete
    return None


def absence_errors(cleanup: Cleanup) -> Iterator[tuple[Cleanup, Site]]:
    """Calls on the way to an external delete whose body makes a not-found error of its own, with where it does."""
    way = cleanup.way if cleanup.call.external else ()
    for depth, site in enumerate(way[:-1], 1):
        if verb(site.name) == "delete" and (made := _makes_not_found(way[depth].frame)):
            call = Event(Kind.DELETE, site, meaning=Meaning(Kind.DELETE, external=True))
            yield Cleanup(call, way[:depth], site), made


def tolerant_sibling(controller: Controller, call: Event) -> Place | None:
    """Another function that deletes by the same means, and expects to be told that the thing is gone."""
    symbols, function = controller.binder.symbols, call.site.frame.function
    senders = [callee.function for callee, _ in call.site.callees if callee.function]
    others = [it for sender in senders for it in symbols.users(sender)] or symbols.functions(function.source.path)
    for other in others:
        if other is not function and verb(other.name) == "delete" and _expects_absence(other, call.site):
            return Place(other, other.anchor)
    return None


def _expects_absence(function: Function, like: Site) -> bool:
    calls = [it.callee for it in function.body if isinstance(it, Call)]
    if not any(isinstance(it, Attr) and _is_alike(it, like) for it in calls):
        return False
    tests = [arg for it in function.body if isinstance(it, Branch) and isinstance(it.test, Op) for arg in it.test.args]
    said = (str(it.value) if isinstance(it, Const) else getattr(it, "name", "") for it in (*calls, *tests))
    return any(map(says_not_found, said))


def _is_alike(callee: Attr, like: Site) -> bool:
    """The same sender, or another delete of the same client."""
    if like.callees:
        return callee.name == like.name
    client = getattr(getattr(like.call.callee, "base", None), "name", "")
    return verb(callee.name) == "delete" and bool(client) and getattr(callee.base, "name", "") == client


def _may_be_same(controller: Controller, read: Event, delete: Event) -> bool:
    if read.external:
        nouns = set(read.site.words[1:]) & set(delete.site.words[1:])
        return read.site.frame is delete.site.frame or bool(nouns and read.site.package == delete.site.package)
    kinds = [controller.values.type_of(it.object) if it.object else None for it in (read, delete)]
    names = {it.name.removesuffix("List") if it else "Object" for it in kinds}
    return len(names) == 1 or "Object" in names


def _makes_not_found(frame: Frame) -> Site | None:
    for at, instruction in enumerate(frame.code):
        if isinstance(instruction, Raise) and _is_not_found(frame, instruction.value, at):
            return Site(frame, at)
        if isinstance(instruction, Return) and any(_is_not_found(frame, it, at) for it in instruction.values[-1:]):
            return Site(frame, at)
    return None


def _is_not_found(frame: Frame, expr: Expr, at: int) -> bool:
    if isinstance(expr, Var) and not expr.name:
        maker = frame.code[frame.shape.reaching(expr, at)[0]]
        return isinstance(maker, Call) and isinstance(maker.callee, Global) and _is_not_found(frame, maker.callee, at)
    name = expr.name if isinstance(expr, Global) else expr.type.name if isinstance(expr, Compose) and expr.type else ""
    return says_not_found(name) and not verb(name) and not {"ignore", "on", "if", "handle"}.intersection(words(name))


def _client_name(event: Event) -> str:
    """`Secrets` in `core.Secrets(ns).Get`; `namespaced_secret` in `read_namespaced_secret`."""
    site = event.site
    maker = site.receiver.origin if site.receiver else None
    return site.name.partition("_")[2] or (maker.name if maker else "")
