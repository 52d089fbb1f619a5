import pytest

import bayplan
from tests import builders as b
from tests.replies import codes, fitting, node_by_pod, reasons

NODES = b.zoned("a1", "b1", "c1")


def test_each_replica_is_judged_with_only_the_earlier_ones_in_place():
    cluster = b.load(*NODES, b.deployment("web", 3, cpu=3), b.deployment("later", 3, cpu=1))
    where = list(node_by_pod(bayplan.plan(cluster, seed=5, pods=True)).items())[:3]

    for turn, (name, node) in enumerate(where):
        reply = bayplan.explain(cluster, f"pod/{name}", seed=5)

        assert (reply.moment, reply.node) == ("at its turn in the plan", node)
        assert fitting(reply) == sorted(later for _, later in where[turn:])


def test_a_stateful_sets_pod_is_judged_before_its_volume_is_bound():
    db = b.stateful_set("db", 2, storage="gp3", cpu=3)

    assert len(fitting(b.explain(*NODES, b.storage_class(), db, target="pod/db-1"))) == 2


def test_a_workload_is_judged_by_its_first_pending_replica():
    reply = b.explain(*NODES, b.deployment("web", 4, cpu=3), target="deploy/web")

    assert reply.moment == "as the first Pending replica"
    assert reply.message.startswith("0/3 nodes are available: 3 Insufficient cpu.")
    assert codes(reply) == [("error", "pending")]


@pytest.mark.parametrize(("replicas", "free"), [(2, 1), (3, 0)])
def test_or_else_by_one_more_which_is_no_finding_if_it_does_not_fit(replicas, free):
    reply = b.explain(*NODES, b.deployment("web", replicas, cpu=3), target="deploy/web")

    assert (reply.moment, len(fitting(reply)), codes(reply)) == ("as one more replica", free, [])
    assert (reply.message is None) is bool(free)


def test_a_running_pod_is_judged_without_itself():
    reply = b.explain(*NODES, b.running("old", "b1", cpu=4), target="pod/old")

    assert (reply.node, fitting(reply)) == ("b1", ["a1", "b1", "c1"])


def test_the_score_is_the_sum_of_the_weighted_plugins():
    reply = b.explain(b.node("a1"), b.node("small", 1), b.pod(cpu=2, memory="8Gi"))

    roomy, small = reply.nodes
    assert roomy.scores == {
        "TaintToleration": 300,
        "NodeResourcesFit": 50,
        "NodeResourcesBalancedAllocation": 100,
        "ImageLocality": 0,
    }
    assert (roomy.score, small.score, small.scores) == (450, None, {})


def test_a_refused_pod_fits_nowhere():
    reply = b.explain(*NODES, b.quota({"pods": "0"}), b.deployment(), target="deploy/web")

    assert (reply.moment, fitting(reply)) == ("as it is created", [])
    assert reply.message.startswith("exceeded quota: team")


def test_a_pod_with_a_node_name_fits_only_there():
    reply = b.explain(*NODES, b.deployment(nodeName="b1"), target="deploy/web")

    assert (fitting(reply), reasons(reply)["a1"], reply.message) == (["b1"], "nodeName is b1", None)


def test_a_daemon_set_that_selects_no_node_fits_none():
    agent = b.daemon_set(affinity=b.on_nodes(b.node_term("gpu", "Exists")))

    assert fitting(b.explain(*NODES, agent, target="ds/agent")) == []


def test_a_pod_that_is_held_back_is_not_in_the_plan():
    with pytest.raises(bayplan.UsageError, match="pod/default/db-2 is not in the plan"):
        b.explain(*NODES, b.stateful_set("db", 3, cpu=9), target="pod/db-2")


SHOP = b.load(
    *NODES,
    b.deployment(namespace="shop"),
    b.stateful_set(),
    b.deployment("broken", -1),
    valid=False,
)


@pytest.mark.parametrize(
    "target", ["deploy/web", "Deployment/web", "deployments.apps/web", "deployment/shop/web"]
)
def test_a_target_is_read_as_kubectl_reads_it(target):
    assert bayplan.explain(SHOP, target, namespace="shop").pod.startswith("pod/shop/web-")


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("web", "write KIND/NAME"),
        ("deploy/", "write KIND/NAME"),
        ("node/a1", "write KIND/NAME"),
        ("deploy/web", "add -n shop"),
        ("deploy/db", "Did you mean statefulset/default/db"),
        ("deploy/shop/webb", "Did you mean deployment/shop/web"),
        ("deploy/broken", "is left out of the plan: spec.replicas"),
        ("job/nightly", "which has deployment/shop/web and statefulset/default/db"),
    ],
)
def test_a_wrong_target_says_what_would_be_right(target, words):
    with pytest.raises(bayplan.UsageError, match=words):
        bayplan.explain(SHOP, target)
