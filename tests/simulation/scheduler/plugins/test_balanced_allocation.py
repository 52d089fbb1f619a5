import pytest

from tests.builders import explain, node, pod, running
from tests.replies import scores

BALANCE = "NodeResourcesBalancedAllocation"


@pytest.mark.parametrize(
    ("cpu", "memory", "expected"), [(55, "35Gi", 89), (40, "40Gi", 100), (100, None, 50)]
)
def test_the_score_is_truncated_from_floats(cpu, memory, expected):
    reply = explain(node("a1", 100, "100Gi"), pod(cpu=cpu, memory=memory))

    assert scores(reply, BALANCE) == [expected]


@pytest.mark.parametrize(("version", "expected"), [("1.32", 100), ("1.33", None)])
def test_a_pod_without_requests_is_skipped_from_1_33(version, expected):
    assert scores(explain(node("a1"), pod(), version=version), BALANCE) == [expected]


@pytest.mark.parametrize(("version", "expected"), [("1.35", [100, 75]), ("1.36", [87, 62])])
def test_from_1_36_the_change_in_balance_is_scored(version, expected):
    # The pod takes a1 from 75 to 100, for 50 + 75 // 2, and a2 from 100 to 75, for 50 + 25 // 2.
    cluster = (node("a1"), node("a2"), running("x", "a1", memory="8Gi"))

    assert scores(explain(*cluster, pod(cpu=2), version=version), BALANCE) == expected
