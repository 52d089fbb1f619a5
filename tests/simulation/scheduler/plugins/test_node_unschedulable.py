from tests.builders import explain, node, pod
from tests.replies import fitting, reasons

CORDONED = node("a1", unschedulable=True)


def test_a_cordoned_node_takes_no_pod():
    assert reasons(explain(CORDONED, node("a2"), pod())) == {"a1": "node(s) were unschedulable"}


def test_unless_the_pod_tolerates_the_cordon():
    toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}

    assert fitting(explain(CORDONED, pod(tolerations=[toleration]))) == ["a1"]
