import pytest

from tests.builders import explain, node, node_term, on_nodes, pod, preferring, scheduler_config
from tests.replies import fitting, reasons, scores

NODES = (
    node("a1", labels={"disk": "ssd", "gen": "10"}),
    node("a2", labels={"disk": "hdd", "gen": "9"}),
    node("a3"),
)
SSD, NUMBERED = node_term("disk", "In", "ssd"), node_term("gen", "Exists")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodeSelector": {"disk": "hdd"}}, ["a2"]),
        ({"affinity": on_nodes(node_term("disk", "NotIn", "ssd"))}, ["a2", "a3"]),
        ({"affinity": on_nodes(node_term("gen", "Gt", "9"))}, ["a1"]),
        ({"affinity": on_nodes(SSD, node_term("disk", "DoesNotExist"))}, ["a1", "a3"]),
        ({"affinity": on_nodes(SSD), "nodeSelector": {"disk": "hdd"}}, []),
        ({"affinity": on_nodes({})}, []),
    ],
)
def test_the_selector_and_any_one_term_must_match(spec, expected):
    assert fitting(explain(*NODES, pod(**spec))) == expected


def test_nodes_that_are_not_named_are_not_even_filtered():
    named = on_nodes(node_term("metadata.name", "In", "a1", field="matchFields"))

    reply = explain(node("a1"), node("a2", unschedulable=True), pod(affinity=named))

    assert reasons(reply) == {"a2": "node(s) didn't satisfy plugin(s) [NodeAffinity]"}


def test_a_profile_can_add_its_own_affinity():
    profile = scheduler_config(NodeAffinity={"addedAffinity": on_nodes(NUMBERED)["nodeAffinity"]})

    assert reasons(explain(profile, *NODES, pod())) == {
        "a3": "node(s) didn't match scheduler-enforced node affinity"
    }


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([(1, SSD)], [200, 0, 0]),
        ([(20, SSD), (10, NUMBERED)], [200, 66, 0]),
        ([(50, node_term("disk", "In", "tape"))], [0, 0, 0]),
        ([], [None, None, None]),
    ],
)
def test_preferences_score_as_a_share_of_the_best_node(terms, expected):
    assert scores(explain(*NODES, pod(affinity=preferring(*terms))), "NodeAffinity") == expected
