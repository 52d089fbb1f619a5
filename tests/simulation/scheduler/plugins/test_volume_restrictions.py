import pytest

from tests import builders as b
from tests.replies import fitting, reasons

NODES = b.zoned("a1", "a2")


def test_an_inline_ebs_volume_serves_one_pod_on_a_node():
    disks = [{"name": "data", "awsElasticBlockStore": {"volumeID": "vol-1", "readOnly": True}}]

    reply = b.explain(*NODES, b.running("old", "a1", volumes=disks), b.pod(volumes=disks))

    assert reasons(reply) == {"a1": "node(s) had no available disk"}


@pytest.mark.parametrize(
    ("mode", "expected"), [("ReadWriteOncePod", []), ("ReadWriteOnce", ["a1", "a2"])]
)
def test_the_scheduler_enforces_only_read_write_once_pod(mode, expected):
    old = b.running("old", "a1", claims=["data"])

    reply = b.explain(*NODES, *b.bound_claim(mode=mode), old, b.pod(claims=["data"]))

    assert fitting(reply) == expected
