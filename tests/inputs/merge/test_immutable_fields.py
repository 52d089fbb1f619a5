import pytest

from tests.inputs.merge.build import dumped, thing, workload
from tests.inputs.merge.updates import UPDATES, size


@pytest.mark.parametrize("update", UPDATES, ids=str)
def test_only_a_change_to_an_immutable_field_of_a_dumped_object_is_invalid(load, update):
    findings = load([dumped(update.live)], [update.manifest]).findings
    assert [each.code for each in findings] == ["invalid"] * update.is_refused
    assert len(load([dumped(update.live)], [update.live], [update.manifest]).findings) == len(
        findings
    )
    assert load([update.live], [update.manifest]).findings == ()


def test_the_finding_names_the_field_and_the_dumped_version_stays(load, tmp_path):
    live = dumped(workload("StatefulSet", serviceName="web", replicas=2))
    cluster = load([live], [workload("StatefulSet", serviceName="db", replicas=5)])
    (finding,) = cluster.findings
    assert finding.message == (
        "The serviceName of a StatefulSet that exists cannot be changed, and this changes it from "
        "web to db."
    )
    assert "serviceName" in (tmp_path / "1.yaml").read_text().splitlines()[finding.line - 1]
    assert [each.replicas for each in cluster.workloads] == [2]


@pytest.mark.parametrize(("asked", "codes"), [("10Gi", []), ("1Gi", ["invalid"])])
def test_an_expansion_that_has_not_succeeded_may_be_made_smaller(load, asked, codes):
    def claim(amount):
        spec = {"accessModes": ["ReadWriteOnce"], **size(amount)}
        return thing("v1", "PersistentVolumeClaim", "data", spec=spec)

    live = dumped(claim("100Gi")) | {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}

    assert [each.code for each in load([live], [claim(asked)]).findings] == codes
