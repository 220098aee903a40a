from reconlint.analysis.interpreter.trail import Did, Node
from reconlint.analysis.world.following import Follower


def node(previous, event=None, others=None):
    made = Node(previous, Did.EVENT if event else Did.MERGE, None, 0, event=event)
    made.others = others
    return made


def conditions_at(end):
    follower = Follower(
        lambda step: "unsaved" if step.event == "change" else None,
        lambda condition, step: "saved" if step.event == "write" else condition,
        lambda condition, call: True,
    )
    return {condition for _, condition in follower.at_end(end)}


def test_each_way_into_a_join_counts():
    change = node(None, "change")
    assert conditions_at(node(node(change, "write"), others=[change])) == {"saved", "unsaved"}


def test_a_write_before_the_change_saves_nothing():
    assert conditions_at(node(node(None, "write"), "change")) == {"unsaved"}


def test_the_next_turn_of_a_loop_can_save_it():
    head = node(None, others=[])
    head.others.append(node(node(head, "write"), "change"))
    assert conditions_at(node(head, "log")) == {"saved", "unsaved"}


def test_a_helper_can_save_it():
    call = node(node(None, "change"))
    call.did, call.inner = Did.CALL, node(None, "write")
    assert conditions_at(call) == {"saved"}
