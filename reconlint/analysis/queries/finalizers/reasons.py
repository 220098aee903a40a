"""Tells why a branch takes a deleting object off the way to its finalizer's removal."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from reconlint.analysis.binding.error_variables import holds_error
from reconlint.analysis.frames import Site
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.guards import guards
from reconlint.analysis.queries.layout import in_order, leads_to
from reconlint.analysis.queries.origins import origins
from reconlint.analysis.scenario import DELETING, LIVE
from reconlint.analysis.values import Value, status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import conditions
from reconlint.frameworks.words import says_not_found, verb, words
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Const, Expr, Global, Op, Var
from reconlint.ir.instructions import Branch


class Reason(Enum):
    """What holds on the side that leaves."""

    NOTHING_THERE = auto()  # a look-up found nothing
    NOT_MADE = auto()  # a look-up found nothing, and on this side only a live object goes on, to create it
    NOT_RECORDED = auto()  # a field that a successful create fills is empty
    NO_OWNER = auto()
    RETAINED = auto()
    INVALID = auto()
    REFUSED = auto()  # a check against policy objects in the cluster fails, and the status says so
    UP_TO_DATE = auto()


class Question:
    """A branch's test, read as "this subject is empty" or "is not"."""

    def __init__(self, controller: Controller, site: Site, side: bool) -> None:
        self.controller = controller
        self.site = site
        self.side = side
        branch = site.frame.code[site.index]
        assert isinstance(branch, Branch)
        test: Expr = branch.test
        self.empty = not side
        self.is_nil_test = False
        self.compared: tuple[Expr, ...] = ()
        if isinstance(test, Op) and test.op in ("==", "!=", ">"):
            one, other = test.args[::-1] if isinstance(test.args[0], Const) and test.op != ">" else test.args
            self.empty = side == (test.op == "==")  # of two things compared: they are equal
            if isinstance(other, Const) and not other.value:
                test, self.is_nil_test = one, other.value is not False
            else:
                self.compared = test.args
        sides = branch.test.args if isinstance(branch.test, Op) else ()
        self.is_count = any(isinstance(it, Const) and type(it.value) is int for it in sides)
        if isinstance(test, Op) and test.op in ("len", "deref"):
            test = test.args[0]
        self.expr = test
        self.subject = self._value(test)
        self.field = test.name if isinstance(test, Attr) else self.subject.field

    def reason(self) -> Reason | None:
        if isinstance(self.expr, Op) and not self.compared:
            return None
        said = {word for expr in self.compared or (self.expr,) for word in self._words(expr)}
        if self._lacks_owner(said):
            return Reason.NO_OWNER
        if said & conditions.HANDS_OFF:
            return None
        if said & conditions.RETAINS:
            holds = self.empty if self.compared else not self.empty
            is_policy = holds and "finalizer" not in said and self._is_chosen()
            return Reason.RETAINED if is_policy and not self._decides_add() else None
        if self._declines_deletion():
            return None if self._decides_add() else Reason.RETAINED
        if self.compared:
            return Reason.UP_TO_DATE if self.empty and said & conditions.FRESHNESS and self.reads_status() else None
        call = self._call()
        if call and not self.empty and self._matches_absence(call):
            return Reason.NOTHING_THERE
        if call and conditions.VALIDATES.intersection(call.words):
            refusal = Reason.REFUSED if self._lists_policies(call) and self._is_recorded() else Reason.INVALID
            return refusal if self.empty != self._is_error() else None
        if self._is_error():
            return None
        if self.empty and self._asks_outside() and self._creates_if_live():
            return Reason.NOT_MADE
        if reason := self._absence(said):
            return reason
        is_progress = {"up", "date"} <= said or (not (call and call.args and not call.receiver) and self.reads_status())
        return Reason.UP_TO_DATE if is_progress else None

    def reads_progress(self) -> bool:
        """Whether it asks for a phase, a flag or a condition in the own status. An ID is none."""
        return not self.is_nil_test and self.reads_status()

    def _is_chosen(self) -> bool:
        """Whether it is a setting. What is counted, or found out by a request, is a state that the pass waits on."""
        if self.is_count or self._is_error() or self.reads_status():
            return False
        controller, call = self.controller, self._call()
        if not call or self.expr != self._base():
            return True
        listed = {it.object for it in controller.events(Kind.LIST)}
        is_of_list = any(it.root.main in listed for it in origins(controller, *controller.values.arguments(call)))
        return not (is_of_list or call.holds & Kind.FALLIBLE or verb(call.name) == "delete")

    def _matches_absence(self, test: Site) -> bool:
        """`errors.Is(err, errNotFound)`, of an error from a look-up outside the cluster."""
        if test.meaning.effect is not Effect.MATCHES or len(test.args) != 2:
            return False
        error, sentinel = test.args
        if not (isinstance(error, Var) and isinstance(sentinel, Global) and says_not_found(sentinel.name)):
            return False
        made = [test.frame.sites.get(at) for at in test.frame.shape.reaching(error, test.index)]
        return bool(made) and all(it and _looks_outside(it) for it in made)

    def _declines_deletion(self) -> bool:
        """A policy in the spec that is not "Delete", or a switch there such as `Prune` that is off."""
        if self.compared:
            policy, wanted = (list(self._words(it)) for it in self.compared)
            says_so = not self.empty and "policy" in policy and not conditions.PRUNES.isdisjoint(wanted[-1:])
        else:
            says_so = self.empty and not self.is_nil_test and not conditions.PRUNES.isdisjoint(words(self.field)[:1])
        if not says_so or not self.controller.is_own(self._setting().root):
            return False
        return not (status_owner(self._setting()) or self._was_asked_before())

    def _setting(self) -> Value:
        """What is tested, or compared with a constant."""
        return self._value(self.compared[0]) if self.compared else self.subject

    def _creates_if_live(self) -> bool:
        controller, at = self.controller, self.site.index
        creates = (it for it in self.site.frame.active if it.holds & Kind.CREATE and it.index > at)
        here = [it for it in creates if any(guard.at == at and guard.holds == self.side for guard in guards(it))]
        return bool(here) and not any(controller.reaches(it, DELETING) for it in here)

    def _asks_outside(self) -> bool:
        call = self._call()
        is_answer = bool(call and call.holds & Kind.REMOTE and len(call.call.results) > 1)
        return (is_answer and isinstance(self.expr, Var)) or self._is_looked_up()

    def _lists_policies(self, check: Site) -> bool:
        """Whether its answer rests on whatever objects are there now, so that it can change with no edit."""
        lists = self.controller.events(Kind.LIST) if check.holds & Kind.LIST else ()
        return any(not it.external and leads_to(check, it.site) for it in lists)

    def _is_recorded(self) -> bool:
        """Whether this side alone changes the status, as it would for a verdict and not for a passing failure."""
        frame, at = self.site.frame, self.site.index
        changes = (it for it in frame.active if it.holds & Kind.STATUS_CHANGE)
        return any(it.at == at and it.holds == self.side for change in changes for it in guards(change))

    def _lacks_owner(self, said: set[str]) -> bool:
        if self.compared or not (self.is_nil_test or self.controller.python):
            return False
        call = self._call()
        if self._is_error():  # where the owner is read too, its absence is followed from the read
            return bool(call and "owner" in call.words and verb(call.name) == "read" and not (self.empty or call.holds))
        return self.empty and conditions.says_owner(said)

    def _absence(self, said: set[str]) -> Reason | None:
        subject, controller = self.subject, self.controller
        if not (self.is_nil_test or controller.python):
            is_absent = said & (conditions.PRESENT if self.empty != ("not" in said) else conditions.ABSENT)
            is_denied = self.empty and (call := self._call()) and call.call.results[1:-1] == (self.expr,)  # comma ok
            return Reason.NOTHING_THERE if (is_absent or is_denied) and self._is_looked_up() else None
        if not self.empty:
            return None
        last = words(self.field)[-1:]
        is_identifier = not conditions.IDENTIFIERS.isdisjoint(last)
        if controller.is_own(subject.root) and subject.parent:
            is_recorded = is_identifier or ("conditions" not in last and self._is_written_when_live())
            may_be_empty = is_recorded and not (self._was_asked_before() or is_set_before_add(controller, self.field))
            return Reason.NOT_RECORDED if may_be_empty else None
        is_answer = (is_identifier or isinstance(self.expr, Var)) and self._is_looked_up()
        return Reason.NOTHING_THERE if is_answer else None

    def _is_written_when_live(self) -> bool:
        """A status field that this controller never fills is one that it waits for."""
        if not self.controller.is_own(status_owner(self.subject)):
            return False
        writes = self.controller.events(Kind.STATUS_CHANGE, LIVE)
        return any(it.detail and it.detail.field == self.field for it in writes)

    def _decides_add(self) -> bool:
        """Whether the same field decides if the finalizer is added at all."""
        controller = self.controller
        tested = {it for it in map(self._value, self.compared or (self.expr,)) if it.parent}
        deciding = (it for add in controller.events(Kind.FINALIZER_ADD) for it in guards(*add.site.stack))
        sites = (controller.binder.calls.site(it.frame, it.at) for it in deciding)
        others = (Question(controller, it, True) for it in sites if it is not self.site)
        return any(it._value(expr) in tested for it in others for expr in it.compared or (it.expr,))

    def _was_asked_before(self) -> bool:
        """Whether an earlier branch may have dealt with this case. The walker does not remember tests of fields."""
        frame = self.site.frame
        earlier = (at for at in range(self.site.index) if isinstance(frame.code[at], Branch))
        sites = (self.controller.binder.calls.site(frame, at) for at in earlier)
        asked = (Question(self.controller, it, True) for it in sites)
        return any(it._setting() is self._setting() if self.compared else it.subject is self.subject for it in asked)

    def _is_looked_up(self) -> bool:
        """Whether it is the answer of a look-up outside the cluster, or was filled in by one."""
        values = self.controller.values
        root = self._value(self._base())
        call = self._call() or (root.origin if self._base() in self.site.frame.function.params else None)
        calls = [call] if call else [it for it in self.site.frame.active if it.is_call and root in values.arguments(it)]
        asks = (it for it in calls if it.holds & Kind.READ or len(it.call.results) > 1)
        return any(verb(it.name) == "read" for it in asks) and not root.is_buffer

    def _call(self) -> Site | None:
        """The call in this function that set the tested variable."""
        expr, frame = self._base(), self.site.frame
        places = frame.shape.reaching(expr, self.site.index) if isinstance(expr, Var) else []
        site = frame.sites.get(places[0]) if len(places) == 1 else None
        return site if site and site.is_call else None

    def _base(self) -> Expr:
        expr = self.expr
        while isinstance(expr, Attr):
            expr = expr.base
        return expr

    def _is_error(self) -> bool:
        of = self.controller.values.type_of(self.subject)
        return of.name == "error" if of else isinstance(self.expr, Var) and holds_error(self.expr)

    def reads_status(self) -> bool:
        made_from = origins(self.controller, *map(self._value, self.compared or (self.expr,)))
        return any(self.controller.is_own(status_owner(it)) for it in made_from)

    def _words(self, expr: Expr) -> Iterator[str]:
        """Of the fields, constants and calls that it stands for. A local's name could be anything."""
        value = self._value(expr)
        names = [value.field, value.text or "", value.name.name if value.name else ""]
        names += [expr.name] if isinstance(expr, Global) else []
        if call := value.origin or (self._call() if isinstance(expr, Var) else None):
            names += [call.name, call.strings]
            names += [it.name for it in call.args if isinstance(it, Global | Attr)]
        for name in names:
            yield from words(name)

    def _value(self, expr: Expr) -> Value:
        return self.controller.values.argument(self.site, expr).main


def _looks_outside(call: Site) -> bool:
    if not call.is_call or verb(call.name) != "read":
        return False
    return all(it.external for it in events_under(call) if it.kind & (Kind.READ | Kind.LIST))


def is_set_before_add(controller: Controller, field: str) -> bool:
    """Whether the finalizer is added only once this status field is written, so that a deleting object has it."""
    adds = [it for it in controller.events(Kind.FINALIZER_ADD) if controller.is_own(it.object)]
    writes = [it for it in controller.events(Kind.STATUS_CHANGE) if it.detail and it.detail.field == field]
    return bool(adds) and all(any(_comes_with(it.site, add.site) for it in writes) for add in adds)


def _comes_with(write: Site, add: Site) -> bool:
    """Whether the write comes first, or follows with nothing that can fail in between."""
    calls = in_order(add, write)
    if not calls:
        return bool(in_order(write, add))
    first, second = calls
    steps = (it for it in first.frame.active if first.index <= it.index <= second.index)
    is_certain = not set(guards(second)).difference(guards(first))
    return is_certain and not any(it.holds & Kind.FALLIBLE for it in steps)
