"""What is known about values, the heap that holds it, and how states merge."""

from reconlint.analysis.interpreter import facts
from reconlint.analysis.interpreter.facts import FALSE, OWN_ERROR, TRUE, Cell, Fact, Taint
from reconlint.analysis.interpreter.state import Inputs, State, merge
from reconlint.analysis.world.cells import kept


def state(**variables):
    new = State(Inputs(lambda address: None))
    new.locals = variables
    return new


def merged(*states, width=1):
    return merge(list(states), frame=None, at=0, width=width, sifting=False)


def test_a_join_keeps_what_both_agree_on():
    assert facts.join(Fact(True, "a"), Fact(True, "b")) == Fact(True)
    assert facts.join(TRUE, FALSE) is None


def test_a_join_keeps_the_taint_of_either():
    assert facts.join(Fact(taint=Taint.RESOURCE), None) == Fact(taint=Taint.RESOURCE)


def test_negating_an_unknown_twice_gives_the_same_unknown():
    unknown = Cell("ready").unknown
    assert facts.negate(unknown) != unknown
    assert facts.negate(facts.negate(unknown)) == unknown


def test_a_record_has_the_taint_of_its_fields_until_they_are_replaced():
    record = facts.with_field(None, "ID", Fact(True, taint=Taint.RESOURCE))
    assert record.taint == Taint.RESOURCE
    assert facts.with_field(record, "ID", Fact(False, "")).taint == 0


def test_a_record_put_into_itself_stops_growing():
    records = [facts.UNKNOWN]
    for _ in range(6):
        records.append(facts.with_field(records[-1], "next", records[-1]))
    assert records[-1] == records[-2]


def test_the_heap_notes_only_what_it_reads_from_the_caller():
    read, written = Cell("read"), Cell("written")
    callee = State(Inputs({read: TRUE, written: TRUE}.get))
    callee.store(written, FALSE)
    assert (callee.load(read), callee.load(written)) == (TRUE, FALSE)
    assert callee.inputs == {read: TRUE}


def test_a_copy_of_a_state_has_a_heap_of_its_own():
    cell, original = Cell("ready"), state()
    original.copy().store(cell, TRUE)
    assert original.load(cell) is None


def test_merging_forgets_only_what_differs():
    (joined,) = merged(state(ready=TRUE, done=TRUE), state(ready=FALSE, done=TRUE))
    assert joined.locals == {"done": TRUE}


def test_contradicting_flags_stay_apart_while_there_is_room():
    assert len(merged(state(ready=TRUE), state(ready=FALSE), state(ready=TRUE), width=2)) == 2


def test_an_error_is_never_merged_with_a_success():
    assert len(merged(state(err=OWN_ERROR), state(err=facts.NIL))) == 2


def test_too_many_states_are_kept_apart_only_by_what_is_vital():
    vital, minor = Cell("finalizers", is_vital=True), Cell("a field")
    states = [state() for _ in range(40)]
    for number, one in enumerate(states):
        one.store(vital, kept(number % 2))
        one.store(minor, kept(number))
    assert sorted(one.load(vital).const for one in merged(*states)) == [0, 1]
