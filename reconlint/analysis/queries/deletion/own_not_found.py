"""Finds the not-found errors that a project's own code makes on the way to an external delete."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.queries.deletion.cleanup import Cleanup
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.words import says_not_found, verb, words
from reconlint.ir.events import Kind, Meaning
from reconlint.ir.expressions import Compose, Const, Expr, Global, Var
from reconlint.ir.instructions import Call, Raise, Return
from reconlint.ir.mentions import expressions_in, with_parts

_GONE = re.compile(r"([\w ]+?)(?: with \w+)?(?:\W|%\w)+(?:not found|does not exist)\W*")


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


def _bodies(controller: Controller, call: Site) -> Iterator[Frame]:
    """What it runs, and the helpers whose results those return as their own."""
    for frame in controller.binder.targets(call):
        yield frame
        tails = (it for it in controller.binder.calls.made_by(frame) if it.is_readable and is_tail_call(it))
        yield from (it for tail in tails for it in controller.binder.targets(tail))


def _name_same_thing(getter: Site, delete: Site) -> bool:
    these, those = _nouns(getter.name), _nouns(delete.name)
    return these == those if these and those else getter.receiver is delete.receiver is not None


def _nouns(name: str) -> tuple[str, ...]:
    """`("user",)` for `DeleteUserByID`."""
    return tuple(takewhile(lambda it: it not in ("by", "from", "for", "with", "in"), words(name)[1:]))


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
