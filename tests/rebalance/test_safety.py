"""What is left alone, and the moves that are refused for where the replacement could land."""

import pytest

from tests import builders as b
from tests.builders import HOST, ZONE
from tests.rebalance.build import big_pods, rebalance, routes, running, spreading, why

NODES = [b.node("n1"), b.node("n2")]
BY_ZONE = spreading(b.spread(ZONE, "web"))


def crowded(**fields):
    """Three pods that take n1 to 94% of its memory."""
    return running("web", {"n1": 3}, memory="5Gi", **fields)


def changed(manifests, index, path, value):
    *parents, key = path.split("/")
    found = manifests[index]
    for parent in parents:
        found = found.setdefault(parent, {})
    found[key] = value
    return manifests


def owned_by(owner):
    return [b.running(f"web-{n}", "n1", owner=owner, app="web", memory="5Gi") for n in range(3)]


def of_revisions(*hashes):
    owner, *pods = crowded(kind="Deployment")
    for pod, revision in zip(pods, hashes, strict=True):
        pod["metadata"]["labels"]["pod-template-hash"] = revision
    return [owner, *pods]


JOB = b.dumped(b.job("web", own={"parallelism": 3}, memory="5Gi"))
EPHEMERAL = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": b.claim_spec()}}}
VETOES = {
    "karpenter.sh/do-not-disrupt": "true",
    "karpenter.sh/do-not-evict": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": "",
    "descheduler.alpha.kubernetes.io/evict": "false",
}
LEFT_ALONE = [
    *((name, crowded(annotations={name: value})) for name, value in VETOES.items()),
    ("forbids eviction", changed(crowded(), 0, "spec/template/metadata/annotations", VETOES)),
    ("no controller", owned_by(None)),
    ("not in the input", owned_by(b.deployment("elsewhere"))),
    ("a Job", [JOB, *owned_by(JOB)]),
    ("a DaemonSet", crowded(kind="DaemonSet", nodeSelector={HOST: "n1"})),
    ("static pod", crowded(annotations={"kubernetes.io/config.mirror": "x"})),
    ("system-critical", crowded(priorityClassName="system-cluster-critical")),
    ("local storage", crowded(volumes=[{"name": "tmp", "emptyDir": {}}])),
    ("local storage", crowded(volumes=[{"name": "tmp", "hostPath": {"path": "/tmp"}}])),
    ("ephemeral volume", [b.storage_class(), *crowded(volumes=[EPHEMERAL])]),
    ("attaches to one node", [*b.bound_claim(), *crowded(claims=["data"])]),
    ("mid-rollout", of_revisions("old", "new", "new")),
    ("number of pods", crowded(replicas=2)),
    ("other-scheduler", crowded(schedulerName="volcano")),
    ("node-name", changed(crowded(), 0, "spec/template/spec/nodeName", "n1")),
    ("requests differ", [b.dumped(b.deployment("web", 3)), *owned_by(b.deployment("web"))]),
    ("allows no disruption", [*crowded(), b.budget("web", "web", minAvailable=3)]),
    ("several budgets", [*crowded(), *(b.budget(n, "web", maxUnavailable=1) for n in "xy")]),
    ("not Ready", changed(crowded(), 1, "status/conditions", [{"type": "Ready", "status": "No"}])),
]


@pytest.mark.parametrize(("reason", "manifests"), LEFT_ALONE, ids=[each[0] for each in LEFT_ALONE])
def test_some_pods_are_never_evicted(reason, manifests):
    reply = rebalance(*NODES, *manifests)

    assert reply.moves == ()
    assert [reason in each.reason for each in reply.left_alone] == [True] * 3
    assert reason in why(reply)


@pytest.mark.parametrize(
    "manifests",
    [
        crowded(),
        crowded(kind="StatefulSet"),
        of_revisions("new", "new", "new"),
        crowded(annotations={"karpenter.sh/do-not-disrupt": "false"}),
        crowded(annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}),
        [*crowded(), b.budget("web", "web", maxUnavailable=1)],
        [*crowded(), b.quota({"pods": "3"})],
    ],
)
def test_the_others_are(manifests):
    assert routes(rebalance(*NODES, *manifests)) == [("n1", "n2")]


def test_one_tie_that_does_not_help_rules_a_move_out():
    nodes = [b.node("n1", 4), b.node("n2", 4), b.node("tiny", 1)]
    # Without a ReplicaSet's default spreading, and with every node idle, all score the same.
    pods = running("web", {"n1": 2}, kind="Deployment", asks={"cpu": "0", "memory": "0"})

    reply = rebalance(*nodes, *pods, even="deploy/web")

    assert reply.moves == ()
    assert "back on the same node" in why(reply)


def test_a_quick_exit_that_would_draw_the_replacement_back_rules_a_move_out():
    liking = b.preferring((100, b.node_term(HOST, "In", "n1")))

    reply = rebalance(*big_pods(0, 0), *running("web", {"n1": 3}, memory="40Gi", affinity=liking))

    assert "back on the same node" in why(reply)


@pytest.mark.parametrize(("kind", "moves"), [("ReplicaSet", []), ("StatefulSet", [("a1", "a2")])])
def test_a_terminating_pod_still_repels_its_replacement(kind, moves):
    """While it is there, only b1 is open, which the replacement would overload."""
    fixed = [b.running("x", "a1", memory="11Gi"), b.running("y", "b1", memory="11Gi")]
    apart = b.away_from(b.term("web", ZONE))
    web = running("web", ["a1"], kind=kind, memory="4Gi", affinity=apart)

    assert routes(rebalance(*b.zoned("a1", "a2", "b1"), *fixed, *web)) == moves


def test_a_replacement_may_wait_for_the_old_pod_to_go_but_may_not_preempt():
    def plan(*others):
        apart = b.away_from(b.term("web", ZONE))
        web = running("web", ["a1"], memory="4Gi", affinity=apart, priorityClassName="high")
        fixed = b.running("x", "a1", memory="11Gi", priorityClassName="high")
        return rebalance(*b.zoned("a1", "a2"), b.priority_class("high", 9), fixed, *web, *others)

    assert routes(plan()) == [("a1", "a2")]
    assert "preempt" in why(plan(*b.zoned("b1"), b.running("low", "b1", memory="14Gi")))


def test_another_terminating_pod_may_have_gone_by_then():
    """Once it has, a2 scores best, where a pod of the same zone is no help."""
    soft = spreading(b.spread(ZONE, "web", hard=False, skew=1))
    nodes = [*b.zoned("a1", "b1"), b.node("a2", zone="a", labels={"fast": "yes"})]
    liking = b.preferring((100, b.node_term("fast", "Exists")))
    web = running("web", {"a1": 4, "b1": 2}, memory="2Gi", affinity=liking, **soft)

    def plan(terminating):
        return rebalance(*nodes, *web, b.running("x", "a2", memory="15Gi", terminating=terminating))

    assert routes(plan(terminating=False)) == [("a1", "b1")]
    assert "could land on a2" in why(plan(terminating=True))


def test_a_move_for_a_rule_does_not_overload_a_node():
    web = running("web", {"a1": 2}, memory="4Gi", **BY_ZONE)

    reply = rebalance(*b.zoned("a1", "b1"), *web, b.running("x", "b1", memory="11Gi"))

    assert "against the 90% memory limit" in why(reply)


def test_a_pod_that_another_must_be_near_stays():
    cache = running("cache", ["n1"], memory="4Gi")
    client = b.running("client", "n1", memory="11Gi", affinity=b.near(b.term("cache")))
    by_preference = b.scheduler_config(InterPodAffinity={"hardPodAffinityWeight": 0})

    reply = rebalance(*NODES, *cache, client, by_preference)

    assert "against the required node affinity of pod/default/client" in why(reply)


def test_a_pod_does_not_move_to_a_node_that_it_would_rather_avoid():
    avoided = b.node("n2", taints=["leaving=soon:PreferNoSchedule"])
    cordoned = b.node("n1", unschedulable=True)

    assert "against the node preferences" in why(rebalance(cordoned, avoided, *crowded()))


def test_a_volume_keeps_its_pod_in_its_zone():
    owner, *pods = running("web", {"a1": 2}, kind="StatefulSet", **BY_ZONE)
    claims = [each for n in range(2) for each in b.bound_claim(f"data-{n}", "a")]
    for number, pod in enumerate(pods):
        pod["spec"]["volumes"] = b.pod_spec(claims=[f"data-{number}"])["volumes"]

    reply = rebalance(*b.zoned("a1", "b1"), b.storage_class(), *claims, owner, *pods)

    assert reply.moves == ()
    assert "affinity" in why(reply)


def test_a_quota_that_is_already_exceeded_would_refuse_the_replacement():
    assert "quota team" in why(rebalance(*NODES, *crowded(), b.quota({"pods": "2"})))


def test_a_pending_pod_could_take_the_room():
    waiting = b.pod("waiting", memory="4Gi", nodeSelector={HOST: "n1"})

    assert "pod/default/waiting, which is Pending" in why(rebalance(*NODES, *crowded(), waiting))


@pytest.mark.parametrize(("others", "moves"), [(1, [("n1", "n2")]), (2, [])])
def test_the_replacement_needs_an_address(others, moves):
    """A t3.nano has addresses for two pods, whatever its kubelet allows."""
    labels = {"node.kubernetes.io/instance-type": "t3.nano"}
    nodes = [b.node("n1", labels={"node.kubernetes.io/instance-type": "m5.xlarge"}, zone="a")]
    nodes += [b.node("n2", labels=labels, zone="a")]
    fixed = [b.running(f"x{n}", "n2") for n in range(others)]

    reply = rebalance(*nodes, *crowded(), *fixed, b.config() | {"cni": {"WARM_IP_TARGET": 1}})

    assert routes(reply) == moves
    assert ("no address" in why(reply)) == (not moves)
