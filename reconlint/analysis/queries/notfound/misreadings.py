"""Sees what is done or answered once a read's timeout has been lost."""

from __future__ import annotations

from reconlint.analysis.facts import Retry
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import arms_after
from reconlint.analysis.queries.call_trees import events_under, is_tail_call, names_of, returns_behind, step_towards
from reconlint.analysis.queries.kinds import kind_words
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.queries.notfound.handovers import Fate, fate_of_error, returns_timeout
from reconlint.analysis.queries.notfound.lookups import CHANGES, Loss, answers_for_lookup
from reconlint.analysis.queries.notfound.plain_returns import plain_return
from reconlint.analysis.queries.remarks import remarks_above, remarks_on
from reconlint.analysis.scenario import DELETING, DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.intent import owns_up
from reconlint.frameworks.waiting import REQUEUES, names_absence, names_existence, says_absent, says_any_error
from reconlint.frameworks.words import CLEANS, verb
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import NIL, Compose, Const, Global, Op, Var
from reconlint.ir.instructions import Branch, Call, Return
from reconlint.ir.mentions import expressions_in, with_parts

_DEEPEST_FALLBACK = 3  # helpers
_UNTIL_USED = Watch(Kind.USE, lambda mark, moment: Stop(), until=Until.SETTLED)


def is_forgotten(ending: Ending) -> bool:
    """Whether nothing is left of the failure: no error, and no requeue from any return on the way."""
    for leave in ending.leaves:
        instruction = leave.site.frame.code[leave.site.index]
        for value in instruction.values if isinstance(instruction, Return) else ():
            if isinstance(value, Compose) and value.type and value.type.name == "Result" and value.entries:
                return False
    return ending.settled or (ending.succeeds and ending.retry is Retry.NONE)


def comes_back(controller: Controller, read: Event) -> bool:
    """Whether a pass that loses the read's failure fails, or gives a result that may ask for another."""
    if controller.python or controller.is_open or controller.on_deletion_path(read.site):
        return False
    at_teardown = controller.events(Kind.READ, DELETING) if controller.events(Kind.REMOVAL) else []
    if any(it.site.call is read.site.call for it in at_teardown):
        return False  # a step that is shared with the teardown gets no second chance there
    endings = [it for it in controller.suppose(read, Failure.OTHER) if not it.fails]
    return bool(endings) and all(it.returned and it.retry is not Retry.NONE for it in endings)


def inverted_test(controller: Controller, read: Event) -> Site | None:
    """The test that returns NotFound as it is and success for other errors, in a function with changes to make."""
    site, frame = read.site, read.site.frame
    if controller.python or not frame.holds & CHANGES or fate_of_error(controller, site) is Fate.RETURNED:
        return None
    has_changes_ahead = any(it.holds & CHANGES and it.index > site.index for it in frame.active)
    if not has_changes_ahead or returns_timeout(controller, site):
        return None
    other = plain_return(controller, read, Failure.OTHER)
    if not other or other.carries_error or not _is_plain_success(other.leave):
        return None
    absent = plain_return(controller, read, Failure.NOT_FOUND)
    return other.test if absent and absent.carries_error and absent.test is other.test else None


def _is_plain_success(leave: Site) -> bool:
    end = leave.frame.code[leave.index]
    values = end.values if isinstance(end, Return) else ()
    return values[-1:] == (NIL,) and all(it == NIL or (isinstance(it, Compose) and not it.entries) for it in values)


def ends_pass(read: Event, ending: Ending) -> bool:
    """Whether the root returns, or a helper does whose answer the root returns as its own."""
    is_left = any(it.site.frame is read.site.frame for it in ending.leaves)
    return ending.returned or (is_left and all(map(is_tail_call, read.site.stack[:-1])))


def succeeds_after(controller: Controller, site: Site, ending: Ending) -> bool:
    """Whether the site's function returns at once, telling its caller that all went well."""
    can_fail = controller.python or any(it.type and it.type.name == "error" for it in site.frame.function.results)
    return can_fail and any(leave.site.frame is site.frame for leave in ending.leaves)


def answers_nothing(call: Site, ending: Ending) -> Event | None:
    """The return by which `secretExists`, `isSecretGone` or `getSecret` says "there is none"."""
    frame = call.frame
    leave = next((it for it in ending.leaves if it.site.frame is frame), None)
    end = returns_behind(leave.site, ending.leaves)[-1] if leave else None
    instruction = end.frame.code[end.index] if end else None
    if frame.holds & CHANGES or not isinstance(instruction, Return) or not instruction.values:
        return None
    if any(site.meaning.effect is Effect.TESTS_NOTFOUND for site in frame.sites.values()):
        return None
    if any(map(names_existence, names_of(frame))):
        return leave if _is_plain_no(frame, instruction) else None
    if any(map(names_absence, names_of(frame))):
        answer, *others = (it.value if isinstance(it, Const) else ... for it in instruction.values)
        return leave if answer is True and all(it is None for it in others) else None
    is_none = all(isinstance(it, Const) and it.value is None for it in instruction.values)
    return leave if is_none and _names_getter(frame) and _gives_back(call) else None


def _is_plain_no(frame: Frame, end: Return) -> bool:
    """Whether it returns false or `err == nil`, with nothing beside it that could tell of the failure."""
    answer, *others = end.values
    if isinstance(answer, Const):
        is_no = answer.value is False or (answer.value is None and frame.function.source.language == "python")
    else:
        is_no = not any(isinstance(it, Global | Compose) for it in with_parts(answer))  # a reason, or a message
    beside = zip(frame.function.results[1:], others, strict=False)
    has_message = any(slot.type and slot.type.name == "string" and not isinstance(it, Const) for slot, it in beside)
    return is_no and not has_message and all(isinstance(it, Const) or (type(it) is Var and it.name) for it in others)


def assumes_absence(controller: Controller, call: Site, loss: Loss) -> bool:
    """Whether the deed stands in for the missing object, and is not some far-off effect of a failure."""
    assert loss.deed
    deed, frame = loss.deed, call.frame
    outer = step_towards(deed, frame)
    head = frame.shape.loop_around(call.index)
    if head is not None and not (outer and outer.index <= frame.shape.loops[head]):
        return False  # one element's failure seldom decides what follows the loop
    if not (outer or answers_for_lookup(frame)):
        return False
    if loss.claim or deed.kind == Kind.CREATE:
        return True
    replaces_other = outer is not None and not controller.is_own(deed.object)
    return _only_looks(call) and (deed.kind != Kind.WRITE or replaces_other)


def looks_again(controller: Controller, read: Event, call: Site, deed: Event) -> bool:
    """Whether the same kind is read again on every way to the deed, which then rests on that second answer."""
    step, shape = step_towards(deed, call.frame), call.frame.shape
    between = (it for it in call.frame.active if step and call.index < it.index < step.index)
    reads = (it for site in between if step and shape.dominates(site.index, step.index) for it in events_under(site))
    return any(it.kind == Kind.READ and kind_words(controller, it) == kind_words(controller, read) for it in reads)


def falls_back(controller: Controller, loss: Loss, ending: Ending) -> bool:
    """Whether the failure's branch queues the key again, or does work other than cleanup and checks how it went."""
    fork = loss.fork
    leave = next((it.site for it in ending.leaves if fork and it.site.frame is fork.frame), None)
    if not (fork and leave):
        return False
    frame = fork.frame
    passed = (at for at in range(fork.index, leave.index) if frame.shape.dominates(at, leave.index))
    calls = (controller.binder.calls.site(frame, at) for at in passed if type(frame.code[at]) is Call)
    return any(_is_fallback(controller, it, _DEEPEST_FALLBACK) for it in calls)


def _is_fallback(controller: Controller, call: Site, depth: int) -> bool:
    """A helper that is not checked, or whose results are only handed on, counts for what it does."""
    if call.meaning.effect is not Effect.UNKNOWN or not CLEANS.isdisjoint(call.words):
        return False
    if call.name in REQUEUES:
        return True
    is_work = verb(call.name) not in ("read", "delete")
    is_read_on = call.is_readable and depth > 0
    if is_work and (arms_after(call) or (call.call.results and is_tail_call(call) and not is_read_on)):
        return True
    helpers = controller.binder.targets(call) if is_read_on else ()
    inner = (it for helper in helpers for it in controller.binder.calls.made_by(helper))
    return any(_is_fallback(controller, it, depth - 1) if is_work else it.name in REQUEUES for it in inner)


def is_dealt_with_below(call: Site, ending: Ending) -> bool:
    """Whether the `try` returns on success, so that the statements after it are there for its failures."""
    end = ending.exit
    return end.frame is call.frame and not flows(end.frame, call.index, end.index) and not _returns_none(end)


def leaves_unbound(call: Site) -> bool:
    """Whether the code after the `except` uses a variable that only the read, or the rest of its `try`, would set."""
    frame, shape = call.frame, call.frame.shape
    end = call.call.handler.index if call.call.handler else len(frame.code)
    uses = ((it, at) for at in range(end, len(frame.code)) for it in expressions_in(frame.code[at]) if type(it) is Var)
    unset = ((it, at) for it, at in uses if it.name and it not in frame.function.params)
    return any(
        shape.reaching(it, call.index) == [-1] and any(call.index <= place < end for place in shape.reaching(it, at))
        for it, at in unset
    )


def crashes(controller: Controller, read: Event) -> bool:
    """Whether a caller dereferences the `None` that is all it gets when the read times out."""
    return any(it.stopped for it in controller.suppose(read, Failure.OTHER, _UNTIL_USED))


def is_told_apart(call: Site) -> bool:
    """Whether its function tests the call's error for NotFound, on this path or another."""
    frame, errors = call.frame, call.call.results[-1:]
    later = (frame.sites.get(at) for error in errors for at in range(call.index + 1, error.last + 1))
    tests = (it for it in later if it and it.meaning.effect is Effect.TESTS_NOTFOUND and not _follows_success(call, it))
    asked = ((error, it.index) for it in tests for error in errors if error in it.call.args)
    return any(call.index in frame.shape.reaching(error, at) for error, at in asked)


def is_chosen(controller: Controller, read: Event, call: Site) -> bool:
    """Whether the call's function returns the same failure under other conditions, and so knows it for an error."""

    def until_returned(mark: None, moment: Moment) -> Stop | None:
        return (Stop() if moment.uses else DROP) if moment.event.site.frame is call.frame else None

    watch = Watch(Kind.LEAVE, until_returned, until=Until.DROPPED)
    return any(it.stopped and not it.singled for it in controller.suppose(read, Failure.OTHER, watch))


def is_said_to_be_meant(call: Site, ending: Ending) -> bool:
    """Whether a comment on the call, in its error's arm or on the deed says that any failure may go that way."""
    step = step_towards(ending.mark.deed, call.frame) if ending.mark.deed else None
    on_return = "".join(remarks_above(it.site) for it in ending.leaves if it.site.frame is call.frame)
    remarks = remarks_on(call) + (remarks_on(step) if step and step.is_call else "")
    return says_any_error(remarks + on_return) or (owns_up(remarks) and not says_absent(remarks))


def _follows_success(call: Site, test: Site) -> bool:
    """Whether a test comes too late to see the call's error, as in `err != nil || IsNotFound(err)`."""
    branch = next((it for it in call.frame.code[call.index : test.index] if isinstance(it, Branch)), None)
    if not (isinstance(branch, Branch) and isinstance(asked := branch.test, Op) and asked.op == "!="):
        return False
    return asked.args == (*call.call.results[-1:], NIL) and not flows(call.frame, branch.yes.index, test.index)


def _returns_none(site: Site) -> bool:
    end = site.frame.code[site.index]
    return isinstance(end, Return) and all(isinstance(it, Const) and it.value is None for it in end.values)


def _names_getter(frame: Frame) -> bool:
    return any(verb(name) == "read" for name in names_of(frame))


def _gives_back(call: Site) -> bool:
    """Whether its function returns what it fetches, and makes no other request."""
    frame = call.frame
    if sum(bool(site.holds & Kind.FALLIBLE) for site in frame.active) > 1:
        return False
    if not call.call.handler:
        # With no error to return, to log it is all that it can do about a failure.
        later = (it for it in frame.code[call.index + 1 :] if type(it) is Call)
        is_logged = any(error in expressions_in(it) for it in later for error in call.call.results[-1:])
        return len(frame.function.results) == 2 or (len(frame.function.results) == 1 and not is_logged)
    made = set(call.call.results)  # the object, and what is taken out of it
    for step in frame.code[call.index + 1 :]:
        if made.isdisjoint(it for it in expressions_in(step) if type(it) is Var):
            continue
        if isinstance(step, Return):
            return True
        if isinstance(step, Call) and getattr(step.callee, "name", "") in ("get", "to_dict"):
            made.update(step.results)
    return False


def _only_looks(site: Site) -> bool:
    """Whether the call, and the rest of its `try` block, change nothing: a failure can then only be a look-up's."""
    handler = site.call.handler
    block = [it for it in site.frame.active if it.is_call and it.call.handler is handler] if handler else [site]
    return not any(it.holds & CHANGES for it in block)
