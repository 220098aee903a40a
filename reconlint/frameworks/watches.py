"""How controller-runtime is told which events start a reconcile."""

from __future__ import annotations

import re
from typing import Final

REGISTERS: Final = re.compile(rb"ControllerManagedBy\(|\.Watch\(|SetupWithManager\(")

COMPLETES: Final = frozenset({"Complete", "Build"})  # these are given the reconciler

FILTERS_ALL: Final = "WithEventFilter"
FILTERS: Final = frozenset({FILTERS_ALL, "WithPredicates"})
MAIN_WATCH: Final = "For"
OWNS: Final = "Owns"
OTHER_WATCHES: Final = frozenset({"Watches", "WatchesRawSource", "WatchesMetadata", "Watch"})

# The library's predicates. All of these pass a delete event, and the first refuse an update of status alone.
IGNORES_STATUS: Final = re.compile(r"(Typed)?(Generation|Label|Annotation)ChangedPredicate")
PASSES_ALL: Final = re.compile(r"(Typed)?(Funcs|ResourceVersionChangedPredicate)")
SELECTS_OBJECTS: Final = re.compile(r"New(Typed)?PredicateFuncs|LabelSelectorPredicate")
HOLDS_PREDICATES: Final = frozenset({"And", "WithPredicates", "Kind", "TypedKind"})
ANY_OF: Final = "Or"
NEGATES: Final = "Not"

# What an update predicate of the project's own looks at.
OLD_OBJECT: Final = "ObjectOld"
SEES_SPEC: Final = re.compile(r"Generation|\.Spec\b")
SEES_STATUS: Final = re.compile(r"Status|ResourceVersion")

# The kinds in which a process runs.
HOSTS: Final = frozenset({"Node", "Namespace"})
