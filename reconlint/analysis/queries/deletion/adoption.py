"""The kinds of object to which a Python project gives owners. That happens in other handlers than the deleting one."""

from __future__ import annotations

import re
from functools import lru_cache

from reconlint.analysis.frames import Site
from reconlint.analysis.program import Program
from reconlint.ir.instructions import Call

_ADOPTS = ("adopt", "append_owner_reference")
_CREATE, _DELETE = "create_namespaced_", "delete_namespaced_"
_MENTIONS = re.compile("|".join((*_ADOPTS, _CREATE)).encode())
_OWNERS = re.compile(rb"(?i)owner_?ref|adopt|\buid\b")  # a template needs the owner's UID
_OWN_PODS = frozenset({"deployment", "stateful_set", "daemon_set", "replica_set", "job", "cron_job"})


def deletes_adopted_kind(program: Program, site: Site) -> bool:
    """Whether the official client's call deletes a kind that is created in a module which adopts objects."""
    return site.name.startswith(_DELETE) and site.name.removeprefix(_DELETE) in _adopted_kinds(program)


def deletes_ownerless_kind(program: Program, site: Site) -> bool:
    """Whether the official client's call deletes a kind that the project creates, and nothing there gets an owner."""
    return site.name.startswith(_DELETE) and site.name.removeprefix(_DELETE) in _ownerless_kinds(program)


@lru_cache(maxsize=1)
def _ownerless_kinds(program: Program) -> set[str]:
    sources = [program.files.read(it) for it in program.files.paths if it.endswith(".py")]
    sources = [it for it in sources if b"kopf" in it or _CREATE.encode() in it]
    if any(_OWNERS.search(re.sub(rb"#.*", b"", source)) for source in sources):
        return set()
    return {kind.decode() for it in sources for kind in re.findall(rb"create_namespaced_(\w+)", it)}


@lru_cache(maxsize=1)
def _adopted_kinds(program: Program) -> set[str]:
    kinds: set[str] = set()
    for path in program.files.paths:
        if path.endswith(".py") and any(it.encode() in program.files.read(path) for it in _ADOPTS):
            code = (it for function in program.symbols.functions_mentioning(path, _MENTIONS) for it in function.body)
            called = {getattr(it.callee, "name", "") for it in code if isinstance(it, Call)}
            if not called.isdisjoint(_ADOPTS):
                kinds.update(it.removeprefix(_CREATE) for it in called if it.startswith(_CREATE))
    kinds.discard("custom_object")  # which names no kind
    return kinds | {"pod"} if kinds & _OWN_PODS else kinds
