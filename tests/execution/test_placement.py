"""Which node of a cluster gets a job."""

from firstbad.engine.placement import NodeChooser

CPUS = {"a": 1, "b": 1}


def test_new_locks_go_to_the_idlest_node():
    placement = NodeChooser()
    assert [placement.take(lock, set(), {"a": 1, "b": 2}) for lock in "xyz"] == ["a", "b", "b"]


def test_a_lock_waits_for_its_node_until_that_has_cost_enough():
    placement = NodeChooser()
    placement.take("x", {"b"}, CPUS)
    chosen = []
    for _ in range(5):
        chosen.append(placement.take("x", {"b"}, CPUS))
        placement.release(chosen[-1])
    assert chosen == ["b", "b", "b", "b", "a"]


def test_a_holder_that_is_gone_is_passed_over():
    assert NodeChooser().take("x", {"gone"}, CPUS) == "a"
