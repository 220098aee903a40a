"""Reads a controller's registration, to see whether a deletion starts a pass, and who gets that pass's error."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.facts import Retry
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.queries.guards import enclosing
from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.queries.notfound.handovers import Fate, fate_of_error
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import LIVE, Exit
from reconlint.analysis.values import NAME, Role, Value
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import controller_runtime, watches
from reconlint.frameworks.words import says_not_found
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Return

_DEEPEST = 8


def misses_deletions(controller: Controller) -> bool:
    """Whether a predicate drops the delete event, and neither a timer nor an owned object makes up for it."""
    if controller.framework is not Framework.CONTROLLER_RUNTIME:
        return False
    if any(map(_sets_timer, controller.survey(LIVE).requeues)):
        return False
    return any(_drops_deletes(controller, it) for it in _setups(controller))


def watches_own_host(controller: Controller, read: Event) -> bool:
    """Whether it picks among Nodes or Namespaces. It then mostly serves the one that it runs in, and goes with it."""
    if controller.framework is not Framework.CONTROLLER_RUNTIME or kind_of(controller, read) not in watches.HOSTS:
        return False
    tests = (controller.values.of(it.frame, it.test, it.at) for site in read.site.stack for it in enclosing(site))
    if any(it.field in NAME and it.root.role is Role.KEY for test in tests for it in controller.values.parts(test)):
        return True
    return any(it.name in watches.FILTERS for calls in _setups(controller) for it in calls)


def is_wrapped_in_filter(controller: Controller) -> bool:
    """Whether the manager is given a wrapper around the reconciler, and that wrapper knows NotFound."""
    if controller.framework is not Framework.CONTROLLER_RUNTIME:
        return False
    ends = (site for calls in _setups(controller) for site in calls if site.name in watches.COMPLETES)
    return any(_filters(controller, it, _DEEPEST) for site in ends for it in controller.values.arguments(site))


def _filters(controller: Controller, wrapper: Value, depth: int) -> bool:
    values, maker, root = controller.values, wrapper.origin, controller.root.function
    of = values.type_of(wrapper)
    method = values.symbols.member(of, root.name) if of and of.package else None
    if method is root or not depth:
        return False
    body = wrapper.function or method
    if (maker and says_not_found(maker.name)) or (isinstance(body, Function) and _tests_inner(controller, body)):
        return True
    return any(_filters(controller, it, depth - 1) for it in values.parts(wrapper))


def _tests_inner(controller: Controller, wrapper: Function, depth: int = 2) -> bool:
    """Whether it, or a helper whose answer it returns, tests the error of the `Reconcile` that it wraps."""
    for site in _calls(controller, wrapper):
        if site.name == controller.root.function.name:
            fate = fate_of_error(controller, site)
            if fate is Fate.TESTED or (fate is Fate.OTHER and "NotFound" in wrapper.text):
                return True
            continue
        helpers = site.callees if depth and site.is_readable and is_tail_call(site) else ()
        if any(it.function and _tests_inner(controller, it.function, depth - 1) for it, _ in helpers):
            return True
    return False


def _setups(controller: Controller) -> Iterator[list[Site]]:
    """The calls of each function that registers it, and of those to which `SetupWithManager` leaves that."""
    for function in _registrations(controller):
        calls = _calls(controller, function)
        yield calls
        if function.name == controller_runtime.SETUP and not any(it.name in watches.COMPLETES for it in calls):
            helpers = (it.function for site in calls if site.is_readable for it, _ in site.callees)
            yield from (_calls(controller, it) for it in helpers if it)


def _sets_timer(end: Exit) -> bool:
    result, error = end.results[0], end.results[-1]
    return bool(result and result.const is Retry.AFTER and (error is result or not (error and error.truth)))


def _registrations(controller: Controller) -> list[Function]:
    """The functions beside the reconciler that set up watches, less those of other reconcilers."""
    root, program = controller.root.function, controller.binder.program
    folder = root.source.path.rpartition("/")[0]
    paths = [it for it in program.files.paths if it.rpartition("/")[0] == folder and it.endswith(".go")]
    found = [it for path in paths for it in program.symbols.functions_mentioning(path, watches.REGISTERS)]
    methods = [it for it in found if it.receiver and root.receiver and it.receiver.name == root.receiver.name]
    return methods or [it for it in found if not it.receiver and it.source is root.source]


def _calls(controller: Controller, function: Function) -> list[Site]:
    return list(controller.binder.calls.made_by(controller.binder.free_frame(function)))


def _drops_deletes(controller: Controller, calls: list[Site]) -> bool:
    def drops(site: Site) -> bool:
        return any(_refuses(controller, it, _DEEPEST) for it in controller.values.arguments(site))

    if any(drops(it) for it in calls if it.name == watches.FILTERS_ALL):
        return True
    main = [it for it in calls if it.name == watches.MAIN_WATCH]
    main = main or [it for it in calls if it.name in watches.OTHER_WATCHES][:1]
    return any(map(drops, main)) and all(drops(it) for it in calls if it.name == watches.OWNS)


def _refuses(controller: Controller, value: Value, depth: int) -> bool:
    """Whether it is, or holds, a predicate that answers no to every delete event."""
    values = controller.values
    field, of = values.entry(value, watches.DELETE_FIELD), values.type_of(value)
    method = values.symbols.member(of, watches.DELETE_METHOD) if of and of.package else None
    if field and field.origin and field.origin.is_readable:  # a factory makes the function
        field = next(iter(values.returned(field.origin, field.slot)), field)
    decides = field.main.function if field else method
    if isinstance(decides, Function):
        answers = [it.values for it in decides.body if isinstance(it, Return) and it.anchor >= 0]
        return bool(answers) and all(len(it) == 1 and isinstance(it[0], Const) and not it[0].value for it in answers)
    if not depth or (value.origin and value.origin.name in watches.OVERRULING):
        return False
    return any(_refuses(controller, it, depth - 1) for it in [*values.parts(value), *values.initial(value)])
