"""Whether a cleanup step can meet NotFound on every try."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from posixpath import dirname

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Place, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.queries.deletion.cleanup import Cleanup, deletion_calls, own_removals
from reconlint.analysis.queries.deletion.deletion_path import with_callers
from reconlint.analysis.queries.guards import deciding
from reconlint.analysis.queries.kinds import UNKNOWN_KIND, kind_of, kind_words
from reconlint.analysis.queries.layout import in_order, reachable
from reconlint.analysis.queries.mentions import expressions_in, with_parts
from reconlint.analysis.queries.origins import operands
from reconlint.analysis.scenario import DELETING, Failure, Stop, Watch
from reconlint.analysis.values import ELEMENT
from reconlint.frameworks.client_go import KUBERNETES_LIBRARY
from reconlint.frameworks.words import says_not_found, verb, words
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind, Meaning
from reconlint.ir.expressions import NIL, Attr, Compose, Const, Expr, Global, Op, Var
from reconlint.ir.instructions import Branch, Call, Raise, Return

_MOST_LOOKS = 6  # each costs a walk
_GONE = re.compile(r"([\w ]+?)(?: with \w+)?(?:\W|%\w)+(?:not found|does not exist)\W*")
_TEST = re.compile(rb"\.IsNotFound")


def is_finalize_hook(controller: Controller) -> bool:
    """Whether it is a Python handler that a home-made framework runs while the object waits to be finalized."""
    function = controller.root.function
    return controller.python and controller.is_open and words(function.name)[:2] == ("on", "finalize")


def is_looked_up_first(controller: Controller, cleanup: Cleanup) -> bool:
    """Whether a read or list of the same thing comes first, so that the next try finds nothing to delete."""
    if any(map(_is_given_what_was_found, cleanup.way)):
        return True
    looks, call = _looks(controller), cleanup.call
    earlier = (it for site in cleanup.way for at, it in looks.get(site.frame, ()) if _comes_before(at, site))
    reads = [it for it in dict.fromkeys(earlier) if it.external == call.external]
    if _is_looped(cleanup) and any(it.kind == Kind.LIST for it in reads):
        return True
    alike = [it for it in reads if _may_be_same(controller, it, call)]
    if call.external or len(alike) > _MOST_LOOKS:
        return bool(alike)
    return any(it.kind == Kind.LIST or _is_paired(it, call) or _can_spare(controller, it, call) for it in alike)


def is_skipped_next_time(controller: Controller, call: Event, steps: list[tuple[Cleanup, Event]]) -> bool:
    """Whether the call is made only once another object has been found and deleted.

    `steps` are the calls that find an object, each with its delete. A delete may itself be what finds it.
    """
    finds = (find.call for find, deleted in steps if find.call is not call and in_order(deleted.site, call.site))
    return any(_skips_when_absent(controller, find, call) for find in finds)


def is_handed_out(controller: Controller, delete: Cleanup) -> bool:
    """Whether a loop takes what it deletes from a collection that is neither written out nor part of the own object."""
    members = (it for it in operands(controller, delete.call) if it.field == ELEMENT)
    return _is_looped(delete) and any(not controller.is_own(it.root) for it in members)


def leads_to_removal(controller: Controller, call: Event) -> bool:
    """Whether the pass that makes the call can go on to remove the finalizer. In another branch it blocks nothing."""
    removals = [site for it in own_removals(controller) for site in with_callers(controller, it.site)]
    return any(
        site.index < removal.index and reachable(site.frame.shape, True)[site.index] >> removal.index & 1
        for site in with_callers(controller, call.site)
        for removal in removals
        if removal.frame is site.frame
    )


def is_unseen(call: Event) -> bool:
    """Only its name says that it is an API call. A wrapper that cannot be read may well absorb NotFound."""
    site = call.site
    is_guessed = call.meaning.guessed or isinstance(site.call.callee, Global)  # the clients have only methods
    return is_guessed and not site.callees and not KUBERNETES_LIBRARY.search(site.package)


def deleted_after(controller: Controller, deletes: list[Cleanup]) -> list[tuple[Cleanup, Event]]:
    """Each read of an API object that a step deletes, with that delete."""
    in_cluster = [it.call for it in deletes if not it.call.external]
    by_object = {it.object.original: it for it in reversed(in_cluster) if it.object}
    by_client = {(it.site.frame, _client_name(it)): it for it in in_cluster if not it.object}

    def delete_of(read: Event) -> Event | None:
        if read.object and read.object.original in by_object:
            return by_object[read.object.original]
        delete = by_client.get((read.site.frame, _client_name(read)))
        return delete if delete and read.site.index < delete.site.index else None

    reads = deletion_calls(controller, Kind.READ) if in_cluster else []
    return [(it, delete) for it in reads if not it.call.external and (delete := delete_of(it.call))]


def absence_errors(cleanup: Cleanup) -> Iterator[tuple[Cleanup, Site]]:
    """Calls on the way to an external delete whose body makes a not-found error of its own, with where it does."""
    way = cleanup.way if cleanup.call.external else ()
    depth = 0  # of the last call that is named for deleting
    for below, site in enumerate(way[:-1], 1):
        depth = below if verb(site.name) == "delete" else 0 if verb(site.name) else depth
        if depth and (made := _makes_not_found(way[below].frame, site.name)):
            call = Event(Kind.DELETE, way[depth - 1], meaning=Meaning(Kind.DELETE, external=True))
            yield Cleanup(call, way[:depth], call.site), made


def failing_getters(controller: Controller, cleanup: Cleanup) -> Iterator[tuple[Cleanup, Site]]:
    """Getters that fetch what an external delete is given and make a not-found error of their own, with where."""
    for depth, delete in enumerate(cleanup.way if cleanup.call.external else ()):
        frame = delete.frame
        given = expressions_in(frame.code[delete.index]) if verb(delete.name) == "delete" else ()
        places = {at for it in given if type(it) is Var for at in frame.shape.reaching(it, delete.index)}
        for getter in filter(None, map(frame.sites.get, sorted(places))):
            if not (getter.is_readable and verb(getter.name) == "read" and _name_same_thing(getter, delete)):
                continue
            if made := next(
                filter(None, (_makes_not_found(it, getter.name) for it in _bodies(controller, getter))), None
            ):
                call = Event(Kind.READ, getter, meaning=Meaning(Kind.READ, external=True))
                yield Cleanup(call, (*cleanup.way[:depth], getter), getter), made


def is_fetched_beside(read: Event, delete: Event) -> bool:
    """Whether a function on the way to the delete reads the object, itself or by a getter that does nothing else."""
    frame = read.site.frame
    is_getter = verb(frame.function.name) == "read" and sum(bool(it.holds & Kind.FALLIBLE) for it in frame.active) == 1
    askers = (frame, frame.caller.frame) if is_getter and frame.caller else (frame,)
    return any(it.frame in askers for it in delete.site.stack)


def speaks_of_absence(cleanup: Cleanup) -> bool:
    """Whether a function on the way may test for NotFound, going by its text."""
    return any(says_not_found(site.frame.function.text) for site in cleanup.way)


def tolerant_sibling(controller: Controller, call: Event) -> Place | None:
    """Another function that uses the same client, and expects to be told that the thing is gone."""
    symbols, function = controller.binder.symbols, call.site.frame.function
    senders = [callee.function for callee, _ in call.site.callees if callee.function]
    others = [it for sender in senders for it in symbols.users(sender)] or symbols.functions(function.source.path)
    for other in others:
        if other is not function and verb(other.name) == "delete" and _expects_absence(other, call.site):
            return Place(other, other.anchor)
    return None if controller.python or senders else _use_of_own_test(controller, call.site)


def _bodies(controller: Controller, call: Site) -> Iterator[Frame]:
    """What it runs, and the helpers whose results those return as their own."""
    for frame in controller.binder.targets(call):
        yield frame
        tails = (it for it in controller.binder.calls.made_by(frame) if it.is_readable and is_tail_call(it))
        yield from (it for tail in tails for it in controller.binder.targets(tail))


def _is_given_what_was_found(site: Site) -> bool:
    """`if found != nil { delete(found) }`, where a read gave `found`."""
    frame = site.frame
    for guard in deciding(site) if verb(site.name) == "delete" and frame.holds & Kind.READ else ():
        if isinstance(test := guard.test, Op) and test.op == ("!=" if guard.holds else "=="):
            found, other = test.args
            if isinstance(found, Var) and other == NIL and found in site.args:
                makers = filter(None, map(frame.sites.get, frame.shape.reaching(found, guard.at)))
                if any(it.holds & Kind.READ and len(it.call.results) > 1 for it in makers if it.is_call):
                    return True
    return False


def _name_same_thing(getter: Site, delete: Site) -> bool:
    these, those = _nouns(getter.name), _nouns(delete.name)
    return these == those if these and those else getter.receiver is delete.receiver is not None


def _nouns(name: str) -> tuple[str, ...]:
    """`("user",)` for `DeleteUserByID`."""
    return tuple(takewhile(lambda it: it not in ("by", "from", "for", "with", "in"), words(name)[1:]))


def _is_looped(cleanup: Cleanup) -> bool:
    return any(site.frame.shape.loop_around(site.index) is not None for site in cleanup.way)


@lru_cache(maxsize=1)
def _looks(controller: Controller) -> dict[Frame, list[tuple[int, Event]]]:
    """For each function, where it reads something other than the own object, itself or through a helper."""
    found: dict[Frame, list[tuple[int, Event]]] = {}
    for read in controller.events(Kind.READ | Kind.LIST, DELETING):
        for caller in () if controller.is_own(read.object) else with_callers(controller, read.site):
            found.setdefault(caller.frame, []).append((caller.index, read))
    return found


def _comes_before(at: int, site: Site) -> bool:
    return at < site.index and bool(reachable(site.frame.shape, True)[at] >> site.index & 1)


def _is_paired(read: Event, delete: Event) -> bool:
    """Whether the delete is given what the read fetches, or goes through the same client in the same function."""
    if delete.object:
        return read.object is not None and read.object.original is delete.object.original
    return read.site.frame is delete.site.frame and _client_name(read) == _client_name(delete)


def _can_spare(controller: Controller, read: Event, delete: Event) -> bool:
    """Whether NotFound from the read can keep the pass from the delete without failing it. Credentials do not."""
    goals = {delete, *own_removals(controller), *controller.events(Kind.CREATE)}
    watch = Watch(Kind.CREATE | delete.kind | Kind.REMOVAL, lambda mark, moment: Stop(), goals.__contains__)
    endings = controller.suppose(read, Failure.NOT_FOUND, watch, DELETING)
    return not endings or any(it.stopped is not delete and not it.fails for it in endings)


def _skips_when_absent(controller: Controller, read: Event, call: Event) -> bool:
    goals = {read, call, *own_removals(controller)}
    watch = Watch(Kind.READ | call.kind | Kind.REMOVAL, lambda mark, moment: Stop(), goals.__contains__)
    endings = controller.suppose(read, Failure.NOT_FOUND, watch, DELETING)
    return all(it.stopped is not call for it in endings) and any(it.stopped or it.succeeds for it in endings)


def _expects_absence(function: Function, like: Site) -> bool:
    calls = [it.callee for it in function.body if isinstance(it, Call)]
    if not any(isinstance(it, Attr) and _is_alike(it, like) for it in calls):
        return False
    tests = [arg for it in function.body if isinstance(it, Branch) and isinstance(it.test, Op) for arg in it.test.args]
    said = (str(it.value) if isinstance(it, Const) else getattr(it, "name", "") for it in (*calls, *tests))
    return any(map(says_not_found, said))


def _use_of_own_test(controller: Controller, site: Site) -> Place | None:
    """A function beside the call that uses the `IsNotFound` of the client's own package."""
    folder = dirname(site.frame.function.source.path)
    paths = (it for it in controller.binder.program.files.paths if it.endswith(".go") and dirname(it) == folder)
    for other in (it for path in paths for it in controller.binder.symbols.functions_mentioning(path, _TEST)):
        callees = (it.callee for it in other.body if isinstance(it, Call))
        if any(isinstance(it, Global) and it.package == site.package and says_not_found(it.name) for it in callees):
            return Place(other, other.anchor)
    return None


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
    if read.kind == Kind.LIST and read.site.name.startswith("list_namespaced_"):
        these, those = (kind_words(controller, it) - {"list"} for it in (read, delete))
        return not (these and those and these.isdisjoint(those))
    # A lister's field often has a shortened name.
    short, long = names = sorted((kind_of(controller, it).removesuffix("List") for it in (read, delete)), key=len)
    return long.endswith(short) or UNKNOWN_KIND in names or "Unstructured" in names


@lru_cache(maxsize=64)
def _makes_not_found(frame: Frame, named: str) -> Site | None:
    for at, instruction in enumerate(frame.code):
        if isinstance(instruction, Raise) and _is_not_found(frame, instruction.value, at, named):
            return Site(frame, at)
        if isinstance(instruction, Return) and any(
            _is_not_found(frame, it, at, named) for it in instruction.values[-1:]
        ):
            return Site(frame, at)
    return None


def _is_not_found(frame: Frame, expr: Expr, at: int, named: str) -> bool:
    if isinstance(expr, Var) and not expr.name:
        maker = frame.code[frame.shape.reaching(expr, at)[0]]
        if not (isinstance(maker, Call) and isinstance(maker.callee, Global)):
            return False
        return _is_not_found(frame, maker.callee, at, named) or _says_gone(named, maker)
    name = expr.name if isinstance(expr, Global) else expr.type.name if isinstance(expr, Compose) and expr.type else ""
    return says_not_found(name) and not verb(name) and not {"ignore", "on", "if", "handle"}.intersection(words(name))


def _says_gone(named: str, maker: Call) -> bool:
    """Whether a new error's text says that the very thing for which a function is named does not exist."""
    texts = (it.value for it in with_parts(*maker.args) if isinstance(it, Const) and isinstance(it.value, str))
    said = _GONE.fullmatch(" ".join(texts))
    return said is not None and words(said[1])[-1:] == _nouns(named)[-1:] != ()


def _client_name(event: Event) -> str:
    """`Secrets` in `core.Secrets(ns).Get`; `namespaced_secret` in `read_namespaced_secret`."""
    site = event.site
    maker = site.receiver.origin if site.receiver else None
    return site.name.partition("_")[2] or (maker.name if maker else "")
