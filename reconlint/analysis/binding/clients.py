"""Recognises Kubernetes clients that no import path gives away: generated clientsets, listers and wrappers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from reconlint.analysis.frames import Site
from reconlint.analysis.values import is_api_type
from reconlint.frameworks import client_go, controller_runtime
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind, Meaning
from reconlint.ir.expressions import Compose, Const, Global, Var

if TYPE_CHECKING:
    from reconlint.analysis.binding.calls import Calls


def recognise(site: Site, calls: Calls) -> bool:
    """Generated code is known by its shape, and is not worth reading even when it is in the project."""
    if calls.python or site.name not in client_go.CLIENTSET:
        return False
    if site.name in client_go.LISTER and len(site.args) == 1 and _is_lister(site, calls):
        site.meaning = client_go.LISTER[site.name]
    elif re.fullmatch(client_go.CLIENTSET_PACKAGES, site.package) or _takes_options(site, calls):
        site.meaning = _clientset_meaning(site, calls)
    else:
        return False
    site.known = True
    return True


def recognise_loosely(site: Site, calls: Calls) -> None:
    """An unreadable method with the name and arguments of controller-runtime's client."""
    if calls.python or not site.receiver:
        return
    maker = site.receiver.origin
    on_status = bool(maker and maker.name in ("Status", "SubResource"))
    meaning = (controller_runtime.STATUS_CLIENT if on_status else controller_runtime.CLIENT).get(site.name)
    subject = calls.subject(site, meaning.subject) if meaning else None
    if not meaning or not subject or len(site.call.results) > 1:
        return
    is_object = subject.is_buffer or is_api_type(calls.values.type_of(subject))
    is_client = calls.lineage(site.receiver) & {"client", "reader", "writer", "k8s", "kube"}
    is_embedded = calls.values.class_of(site.receiver) and not site.signature
    if on_status or (is_object and (is_client or is_embedded or site.name == "Get")):
        site.meaning, site.known = meaning, True


def recognise_upsert(site: Site, calls: Calls) -> None:
    """Projects wrap CreateOrUpdate in layers that keep its signature."""
    of = calls.result_type(site, 0)
    is_upsert = of.name == controller_runtime.UPSERT_RESULT if of else site.words[:2] == ("create", "or")
    has_other_job = verb(site.name) == "delete" or "status" in site.words
    if is_upsert and not has_other_job and (of or site.args[3] in site.closures):
        name = "CreateOrPatch" if "patch" in site.words else "CreateOrUpdate"
        site.meaning, site.known, site.callees, site.guessed = controller_runtime.UPSERTS[name], True, (), False


def refine(site: Site) -> None:
    """A server-side apply creates what is not there, and to create an eviction is to delete the Pod."""
    maker = site.receiver.main.origin if site.receiver else None
    if site.known and any(isinstance(arg, Global) and arg.name in client_go.APPLY_PATCHES for arg in site.args):
        site.meaning = site.meaning._replace(absorbs=True)
    elif maker and maker.name == "SubResource" and site.name == "Create":
        site.meaning = client_go.CLIENTSET["Evict"] if maker.strings == "eviction" else Meaning(Kind.WRITE)
        site.known = True


def _is_lister(site: Site, calls: Calls) -> bool:
    return "/listers/" in site.package or bool(calls.lineage(site.receiver) & {"lister", "listers"})


def _takes_options(site: Site, calls: Calls) -> bool:
    for arg in site.args[1:] or site.args:
        of = calls.values.type_of(calls.values.argument(site, arg)) if isinstance(arg, Compose | Var) else None
        if of and of.package == client_go.OPTIONS_PACKAGE and of.name.endswith("Options"):
            return True
    return False


def _clientset_meaning(site: Site, calls: Calls) -> Meaning:
    meaning = client_go.CLIENTSET[site.name]
    last = site.args[-1] if site.args else None
    if site.name in ("Patch", "Update", "Apply") and isinstance(last, Const) and last.value == "status":
        meaning = meaning._replace(kind=Kind.STATUS_WRITE)
    first = calls.subject(site, 0)
    if first and calls.home(first)[0] != "context" and len(site.args) < (4 if site.name == "Patch" else 3):
        subject, detail = (at - 1 if at > 0 else at for at in (meaning.subject, meaning.detail))
        return meaning._replace(subject=subject, detail=detail)
    return meaning
