import pytest

from tests import builders as b
from tests.builders import ZONE, away_from, explain, near, pod, running, term
from tests.replies import fitting, reasons, scores

PLUGIN = "InterPodAffinity"
NODES = (*b.zoned("a1", "a2", "b1"), b.node("bare"))


def test_affinity_opens_the_domain_of_a_matching_pod():
    reply = explain(*NODES, running("db", "a1"), pod(affinity=near(term("db", ZONE))))

    assert reasons(reply) == dict.fromkeys(
        ("b1", "bare"), "node(s) didn't match pod affinity rules"
    )


@pytest.mark.parametrize(("app", "expected"), [("db", ["a1", "a2", "b1"]), ("web", [])])
def test_only_the_first_of_its_own_group_needs_no_companion(app, expected):
    assert fitting(explain(*NODES, pod(app=app, affinity=near(term("db", ZONE))))) == expected


def test_one_pod_must_match_all_the_required_terms():
    both = near(term("db"), term("cache"))

    assert not fitting(
        explain(*NODES, running("db", "a1"), running("cache", "a1"), pod(affinity=both))
    )


@pytest.mark.parametrize("terminating", [False, True])
def test_anti_affinity_closes_a_domain_but_not_a_node_without_the_key(terminating):
    old = running("db", "a1", terminating=terminating)

    reply = explain(*NODES, old, pod(affinity=away_from(term("db", ZONE))))

    expected = "node(s) didn't match pod anti-affinity rules"
    assert reasons(reply) == {"a1": expected, "a2": expected}


def test_a_placed_pods_anti_affinity_binds_the_newcomer():
    reply = explain(*NODES, running("db", "a1", affinity=away_from(term("new"))), pod())

    assert reasons(reply) == {"a1": "node(s) didn't satisfy existing pods anti-affinity rules"}


@pytest.mark.parametrize(
    ("where", "closed"),
    [
        ({}, []),
        ({"namespaces": ["data"]}, ["a1"]),
        ({"namespaceSelector": {}}, ["a1"]),
        ({"namespaceSelector": {"matchLabels": {"team": "blue"}}}, ["a1"]),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "data"}}}, ["a1"]),
        ({"namespaceSelector": {"matchLabels": {"team": "red"}}}, []),
    ],
)
def test_a_term_looks_only_in_its_namespaces(where, closed):
    data = b.manifest("Namespace", "data", labels={"team": "blue"})
    old = running("db", "a1", namespace="data")

    reply = explain(*NODES, data, old, pod(affinity=away_from(term("db", **where))))

    assert list(reasons(reply)) == closed


def test_29_of_100_scores_28():
    fond = [
        running(f"x{weight}", name, affinity=near(term("new"), weight=weight))
        for name, weight in (("a1", 100), ("a2", 29))
    ]

    assert scores(explain(*NODES, *fond, pod()), PLUGIN) == [200, 2 * 28, 0, 0]


def test_preferred_anti_affinity_costs_once_for_each_pod():
    old = [running(f"db{n}", name, app="db") for n, name in enumerate(("a1", "a1", "a2"))]

    reply = explain(*NODES, *old, pod(affinity=away_from(term("db"), weight=10)))

    assert scores(reply, PLUGIN) == [0, 100, 200, 200]


def test_a_placed_pods_required_affinity_draws_the_newcomer():
    reply = explain(*NODES, running("db", "b1", affinity=near(term("new"))), pod())

    assert scores(reply, PLUGIN) == [0, 0, 200, 0]


def test_the_score_is_skipped_when_no_term_meets_a_pod():
    assert scores(explain(*NODES, pod(affinity=near(term("db"), weight=9))), PLUGIN) == [None] * 4
