import pytest

from tests import builders as b
from tests.replies import codes, node_by_pod, planned

NODES = b.zoned("a1", "b1")
POD_NAME = "statefulset.kubernetes.io/pod-name"


def live(*nodes, **fields):
    db = b.dumped(b.stateful_set("db", len(nodes), **fields))
    return [db, *(b.running(f"db-{n}", on, app="db", owner=db) for n, on in enumerate(nodes))]


@pytest.mark.parametrize("storage", [None, "gp3"])
@pytest.mark.parametrize(("parallel", "pending"), [(False, 1), (True, 3)])
def test_one_pending_pod_holds_back_the_rest_unless_they_start_together(storage, parallel, pending):
    db = b.stateful_set("db", 5, cpu=3, storage=storage, parallel=parallel)

    reply = b.plan(*NODES, b.storage_class(), db)

    found = planned(reply, "db")
    assert (found.placed, found.pending, found.not_created) == (2, pending, 3 - pending)
    assert list(node_by_pod(reply)) == [f"db-{n}" for n in range(2 + pending)]


def test_ordinals_can_start_elsewhere():
    reply = b.plan(*NODES, b.stateful_set("db", 2, own={"ordinals": {"start": 5}}))

    assert list(node_by_pod(reply)) == ["db-5", "db-6"]


def test_each_pod_goes_back_to_the_zone_of_its_own_claim():
    claims = (*b.bound_claim("data-db-0", "b"), *b.bound_claim("data-db-1", "b"))

    reply = b.plan(*NODES, b.storage_class(), *claims, b.stateful_set("db", 3, storage="gp3"))

    assert node_by_pod(reply) == {"db-0": "b1", "db-1": "b1", "db-2": "a1"}


def test_the_first_placement_fixes_a_new_volumes_zone():
    db = b.stateful_set("db", storage="gp3", nodeSelector={b.ZONE: "b"}, cpu=3)

    reply = b.plan(*NODES, b.storage_class(), db, b.pod("backup", claims=["data-db-0"]))

    assert node_by_pod(reply) == {"db-0": "b1", "backup": "b1"}


def test_a_free_volume_serves_only_one_pod():
    static = b.storage_class(provisioner="kubernetes.io/no-provisioner")

    reply = b.plan(*NODES, static, b.volume("pv", "b"), b.stateful_set("db", 2, storage="gp3"))

    assert node_by_pod(reply) == {"db-0": "b1", "db-1": None}


def test_new_volumes_count_against_the_attach_limit():
    limits = (b.attach_limit("a1", 1), b.attach_limit("b1", 2))

    reply = b.plan(*NODES, *limits, b.storage_class(), b.stateful_set("db", 4, storage="gp3"))

    assert planned(reply, "db").nodes == {"a1": 1, "b1": 2}


@pytest.mark.parametrize("label", [{POD_NAME: "db-1"}, {"apps.kubernetes.io/pod-index": "1"}])
def test_a_rule_can_select_one_pod_by_its_identity(label):
    beside = b.near(b.term(None, labelSelector={"matchLabels": label}))

    reply = b.plan(*NODES, b.stateful_set("db", 2, cpu=3), b.pod("backup", affinity=beside))

    where = node_by_pod(reply)
    assert where["db-0"] != where["db-1"] == where["backup"]
    assert codes(reply) == []


def test_a_scale_in_removes_the_highest_ordinals():
    reply = b.plan(*NODES, *live("a1", "a1", "b1"), b.stateful_set("db", 2))

    assert node_by_pod(reply) == {"db-0": "a1", "db-1": "a1"}


def test_a_terminating_pod_keeps_its_name():
    db = b.dumped(b.stateful_set("db"))

    reply = b.plan(*NODES, db, b.running("db-0", "b1", app="db", owner=db, terminating=True))

    assert [(each.pod, each.node) for each in reply.pods] == [("pod/default/db-0", "b1")]


@pytest.mark.parametrize(
    ("strategy", "updated"),
    [
        ({"type": "RollingUpdate"}, 3),
        ({"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}, 1),
        ({"type": "OnDelete"}, 0),
    ],
)
def test_a_changed_template_reaches_the_pods_that_the_strategy_allows(strategy, updated):
    own = {"updateStrategy": strategy}

    reply = b.plan(
        *NODES, *live("a1", "a1", "b1", own=own), b.stateful_set("db", 3, cpu=1, own=own)
    )

    assert planned(reply, "db").placed == 3
    assert sum(node.requested["cpu"] for node in reply.nodes) == updated * 1000
