"""What one call or assignment on a failure's way does about that failure."""

from __future__ import annotations

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.intent import is_telemetry

_MOST_HELPERS = 6  # each has to be bound


def calls_within(controller: Controller, site: Site) -> list[Site]:
    """The site, and the calls of helpers that it runs only for their effect. Those with no event are never walked."""
    found = [site]
    seen: set[Frame] = set()
    for one in found:
        if not one.is_readable or one.guessed or is_telemetry(one.name) or len(seen) >= _MOST_HELPERS:
            continue
        if not one.call.results or (one is not site and is_tail_call(one)):
            frames = [it for it in controller.binder.targets(one) if it not in seen]
            seen.update(frames)
            found += [it for frame in frames for it in controller.binder.calls.made_by(frame)]
    return found
