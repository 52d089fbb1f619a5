import pytest

from tests import builders as b
from tests.replies import fitting, reasons

NODES, NEW = b.zoned("a1", "b1"), b.pod(claims=["data"])
NOTHING_TO_BIND = "node(s) didn't find available persistent volumes to bind"
STATIC = b.storage_class(provisioner="kubernetes.io/no-provisioner")


@pytest.mark.parametrize(
    ("version", "reason"),
    [
        ("1.32", "node(s) had volume node affinity conflict"),
        ("1.33", "node(s) didn't match PersistentVolume's node affinity"),
    ],
)
def test_a_bound_volume_ties_the_pod_to_its_zone(version, reason):
    reply = b.explain(*NODES, *b.bound_claim("data", "b"), NEW, version=version)

    assert reasons(reply) == {"a1": reason}


def test_a_waiting_claim_goes_where_its_class_can_provision():
    only_b = [{"matchLabelExpressions": [{"key": b.ZONE, "values": ["b"]}]}]

    reply = b.explain(*NODES, b.storage_class(allowedTopologies=only_b), b.claim(), NEW)

    assert reasons(reply) == {"a1": NOTHING_TO_BIND}


def test_without_a_provisioner_it_needs_a_free_volume_that_is_large_enough():
    volumes = (b.volume("small", "a"), b.volume("large", "b", size="9Gi"))

    reply = b.explain(*NODES, STATIC, *volumes, b.claim(size="2Gi"), NEW)

    assert reasons(reply) == {"a1": NOTHING_TO_BIND}


def test_an_immediate_class_picks_a_zone_before_the_pod_is_scheduled():
    assert len(fitting(b.explain(*NODES, b.storage_class(waits=False), b.claim(), NEW))) == 1


@pytest.mark.parametrize(
    ("claims", "body"),
    [
        ([b.claim("other")], 'persistentvolumeclaim "data" not found'),
        ([b.claim(storage="")], "pod has unbound immediate PersistentVolumeClaims"),
    ],
)
def test_an_unusable_claim_stops_the_cycle_before_any_node(claims, body):
    reply = b.explain(*NODES, b.storage_class(), *claims, NEW)

    assert reply.message == f"0/2 nodes are available: {body}. not found"
