"""A queue's worker hands an item to a step. The worker's code is run on the step's results, to see what it retries."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.drivers.loops import run_once
from reconlint.analysis.frames import Frame, Place, Site
from reconlint.analysis.interpreter.facts import OWN_ERROR, UNKNOWN, Cell, Fact, Form, Taint
from reconlint.analysis.interpreter.interpreter import Interpreter
from reconlint.analysis.interpreter.protocols import NO_FAULTS, Facts, Invocation, Model, Reply
from reconlint.analysis.interpreter.state import Inputs, State
from reconlint.analysis.roots import Root
from reconlint.analysis.roots.model import Position
from reconlint.analysis.roots.origins import called_name, with_closures
from reconlint.analysis.values import Role, is_api_type, typed
from reconlint.analysis.world import cells
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.frameworks import client_go
from reconlint.frameworks.words import words
from reconlint.ir.declarations import Signature
from reconlint.ir.expressions import Type, Var

_STEP_RAN: Final = Cell("the worker has called the step")


class Workqueue(Driver):
    name = "client-go workqueue"

    def __init__(self, binder: Binder, root: Root) -> None:
        super().__init__(binder, root)
        self._workers: dict[Facts, _Worker] = {}
        self._requeues_itself = requeues_itself(self.entries[0])
        self._is_retry_known = bool(root.callers) or (root.take is None and not self._is_called())

    def pass_arguments(self, frame: Frame) -> None:
        calls, ownership = self.binder.calls, self.binder.ownership
        if self.root.take is not None:
            run_once(frame, self.root.take)
            calls.result(calls.site(frame, self.root.take), 0).role = Role.KEY
        elif not self.root.items:
            super().pass_arguments(frame)
        for index in self.root.items:
            self._pass_item(frame, frame.function.params[min(index, len(frame.function.params) - 1)])
        reads = (at for at, step in enumerate(frame.code) if called_name(step) == client_go.INDEXER_READ)
        for at in reads:
            site = calls.site(frame, at)
            if not ownership.own and any(map(ownership.names_own, self.binder.values.arguments(site))):
                ownership.adopt(calls.result(site, 0))

    def _pass_item(self, frame: Frame, param: Var) -> None:
        """It is the object, its key, or a record of the project's own that holds either."""
        value = typed(param.type)
        if is_api_type(param.type) and param.type and param.type.pointer:
            self.pass_object(frame, param)
        elif (record := self.binder.values.class_of(value)) and {"key", "name"}.isdisjoint(
            word for field in record.fields for word in words(field)
        ):
            # What passes for the object may then be the controller's own record of it, which outlives the step.
            self.binder.ownership.claimable = self.is_open = True
        elif words(param.name)[-1:] not in (("namespace",), ("ns",)):
            frame.arguments[param], value.role = value, Role.KEY

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        state, error = reply.state, error_of(reply)
        if not self._is_retry_known or not reply.results:
            return Ending(state, Wake.UNKNOWN, error)
        if not self.root.callers:  # a library runs it, and retrying is what those are for
            return Ending(state, Wake.ERROR if error else self._at_rest(len(reply.results) > 1), error)
        worker = self._worker(run.model, reply.results)
        if not worker.requeue:
            return Ending(state, self._at_rest(False), error)
        error = error or next(_failures_in(reply.results), None)
        if error:
            return Ending(state, Wake.ERROR, error, gave_up=worker.limit)
        is_known = all(fact and fact != UNKNOWN for fact in reply.results)
        return Ending(state, Wake.REQUEUE if is_known else Wake.UNKNOWN)

    def _at_rest(self, has_unread_result: bool) -> Wake:
        return Wake.UNKNOWN if has_unread_result or self._requeues_itself else Wake.NOTHING

    def _worker(self, model: Model, results: Facts) -> _Worker:
        if results not in self._workers:
            worker = self._workers[results] = _Worker(self.binder, model)
            types, answers = tuple([result.type for result in self.root.function.results]), [results]
            for caller in self.root.callers:
                answers = list(dict.fromkeys(new for old in answers for new in worker.resume(caller, types, old)))
                types = tuple([result.type for result in caller.function.results])
        return self._workers[results]

    def _is_called(self) -> bool:
        function = self.root.function
        users = (user for user in self.binder.symbols.users(function) if user.package == function.package)
        return any(called_name(step) == function.name for user in with_closures(users) for step in user.body)


class _Worker(Interpreter):
    """Walks the callers of a step that has given certain results, and notes what they do with the queue."""

    def __init__(self, binder: Binder, model: Model) -> None:
        super().__init__(binder, model)
        self.requeue = False
        self.limit: Place | None = None  # where it counts the retries
        self._step: Site | None = None
        self._results: Facts = ()

    def resume(self, caller: Position, types: tuple[Type | None, ...], results: Facts) -> list[Facts]:
        """What the caller returns if its call gives these results."""
        frame = Frame(caller.function, self.binder.program.shape(caller.function), None, None, 0)
        self._step, self._results = Site(frame, caller.at), results
        self._step.signature = Signature(Type("", "func"), (), types)
        frame.sites[caller.at] = self._step
        list(self.binder.calls.made_by(frame))  # the walk passes over calls that have no site
        replies = self.call_entry(frame, NO_FAULTS, State(Inputs(lambda address: None)))
        return [reply.results for reply in replies if cells.is_set(_STEP_RAN, reply.state)]

    def invoke(self, call: Invocation, state: State) -> list[Reply]:
        site, has_run = call.site, cells.is_set(_STEP_RAN, state)
        if site is self._step and not has_run:
            state.store(_STEP_RAN, cells.kept(True))
            return [Reply(state, self._results)]
        if has_run and (site is self._step or (site.name == "Get" and not site.args)):  # the next item
            return [Reply(state, stopped=True)]
        if has_run and (client_go.REQUEUES.fullmatch(site.name) or (site.name == "Add" and self._is_queue(site))):
            self.requeue = True
        elif has_run and site.name == client_go.COUNTS_REQUEUES:
            self.limit = site.place
        elif has_run and site.is_readable:
            frames = [frame for frame in self.binder.targets(site) if frame not in self._active]
            for frame in frames:
                list(self.binder.calls.made_by(frame))
            if frames and (any(fact and (fact.error or fact.fields) for fact in call.operands) or _requeues(site)):
                return [reply for frame in frames for reply in self._enter(call, frame, state)]
        return [Reply(state, self.library.results(call, state))]

    def _is_queue(self, site: Site) -> bool:
        return "queue" in self.binder.calls.lineage(site.receiver) or "workqueue" in site.package


def requeues_itself(entry: Frame) -> bool:
    """Whether a step, or a helper of it, may put an item on a queue."""
    frames = [entry]
    for frame in frames:
        if any(site.is_call and _requeues(site) for site in frame.sites.values()):
            return True
        frames += [target for site in frame.active for target in site.targets or () if target not in frames]
    return False


def _requeues(site: Site) -> bool:
    texts = [callee.function.text for callee, _ in site.callees if callee.function]
    return "enqueue" in site.words or any(map(client_go.REQUEUES.search, [site.name, *texts]))


def _failures_in(results: Facts) -> Iterator[Fact]:
    """The fault's error, where a result of the project's own type holds it or its text."""
    for fact in results:
        if fact and fact.taint & Taint.FAILURE:
            yield from _failures_in(tuple([inner for _, inner in fact.fields]))
            error = fact.error._replace(form=min(fact.error.form, Form.HIDDEN)) if fact.error else OWN_ERROR.error
            yield Fact(True, taint=fact.taint, error=error)
