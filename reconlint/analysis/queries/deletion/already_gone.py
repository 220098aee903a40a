"""Whether NotFound from a cleanup step would hold up deletion, and whether the code nearby expects it."""

from __future__ import annotations

import re
from posixpath import dirname

from reconlint.analysis.frames import Event, Place, Site
from reconlint.analysis.queries.deletion.cleanup import Cleanup, own_removals
from reconlint.analysis.queries.deletion.deletion_path import may_run_before
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.client_go import KUBERNETES_LIBRARY
from reconlint.frameworks.words import says_not_found, verb, words
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Attr, Const, Global, Op
from reconlint.ir.instructions import Branch, Call

_TEST = re.compile(rb"\.IsNotFound")


def is_finalize_hook(controller: Controller) -> bool:
    """Whether it is a Python handler that a home-made framework runs while the object waits to be finalized."""
    function = controller.root.function
    return controller.python and controller.is_open and words(function.name)[:2] == ("on", "finalize")


def leads_to_removal(controller: Controller, call: Event) -> bool:
    """Whether the pass that makes the call can go on to remove the finalizer. In another branch it blocks nothing."""
    return any(may_run_before(controller, call.site, it.site) for it in own_removals(controller))


def is_unseen(call: Event) -> bool:
    """Only its name says that it is an API call. A wrapper that cannot be read may well absorb NotFound."""
    site = call.site
    is_guessed = call.meaning.guessed or isinstance(site.call.callee, Global)  # the clients have only methods
    return is_guessed and not site.callees and not KUBERNETES_LIBRARY.search(site.package)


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
