import pytest

from tests.builders import explain, node, pod
from tests.replies import fitting, reasons, scores

NODES = (
    node("a1", taints=["team=db:NoSchedule"]),
    node("a2", taints=["team=web:NoExecute"]),
    node("a3", taints=["spot:NoSchedule", "team=db:NoSchedule"]),
)


@pytest.mark.parametrize(
    ("tolerations", "expected"),
    [
        ([], []),
        ([{"key": "team", "value": "db"}], ["a1"]),
        ([{"key": "team", "operator": "Exists"}], ["a1", "a2"]),
        ([{"operator": "Exists", "effect": "NoSchedule"}], ["a1", "a3"]),
        ([{"key": "team", "value": "db"}, {"key": "spot"}], ["a1", "a3"]),
    ],
)
def test_every_hard_taint_must_be_tolerated(tolerations, expected):
    assert fitting(explain(*NODES, pod(tolerations=tolerations))) == expected


@pytest.mark.parametrize(("version", "what"), [("1.34.1", " {spot: }"), ("1.34.3", "(s)")])
def test_older_schedulers_name_the_first_taint(version, what):
    found = reasons(explain(*NODES, pod(), version=version))

    assert found["a3"] == f"node(s) had untolerated taint{what}"


def test_soft_taints_cost_a_share_of_300_points():
    soft = [f"t{n}:PreferNoSchedule" for n in range(3)]
    nodes = [node(f"a{count}", taints=soft[:count]) for count in range(4)]

    assert scores(explain(*nodes, pod()), "TaintToleration") == [300, 3 * 67, 3 * 34, 0]
