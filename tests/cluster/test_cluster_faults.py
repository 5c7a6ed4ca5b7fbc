"""A few short faults of tests/cluster/run. Nothing here is held to a time."""

from faults.course import Course, Plan


def test_clients_are_told_the_truth_through_faults():
    kinds = ["kill-machine", "pause-node"]
    outcome = Course(Plan(faults=len(kinds), kinds=kinds, long_share=0, namespaces=False)).run()
    assert (outcome.violations, outcome.nats_losses) == ([], [])
    assert sorted(fault.kind for fault in outcome.faults) == kinds
    assert outcome.counts["Messages acknowledged"] and outcome.counts["Readings of retained values"]
