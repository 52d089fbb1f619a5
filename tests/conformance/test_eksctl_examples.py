"""Real eksctl files give the right nodes, or a message that names what is missing."""

from collections import Counter

import pytest

from bayplan.model.errors import InputError
from bayplan.model.names import INSTANCE_TYPE
from tests.inputs.nodes.build import load
from tests.inputs.results import findings

# File to its nodes as {(group, type, max pods): count}, and the objects that are not modelled.
EXPECTED = {
    "01-simple-cluster": ({("ng-1", "m5.large", 29): 1}, []),
    "04-existing-vpc": ({("ng-1", "m5.xlarge", 58): 2}, []),
    "05-advanced-nodegroups": (
        {
            ("ng1-public", "m5.xlarge", 58): 2,
            ("ng2-private-a", "m5.large", 29): 2,
            ("ng3-private-b", "c3.8xlarge", 234): 4,
        },
        [],
    ),
    "08-spot-instances": ({("ng-1", "t3.small", 11): 2}, []),
    "15-managed-nodes": (
        {
            ("managed-ng-public", "m5.large", 29): 3,
            ("managed-ng-private", "m5.large", 29): 2,
            ("custom-ami", "m5.large", 29): 2,
        },
        ["nodegroup/custom-launch-template"],
    ),
    "16-fargate-profile": ({("ng-1", "m5.large", 29): 1}, ["clusterconfig/cluster-16"]),
    "22-managed-nodes-launch-template": (
        {("custom-nodegroup", "m5.xlarge", 58): 2},
        ["nodegroup/launch-template-ng"],
    ),
    "30-vpc-with-ip-family": ({("mng-1", "m5.large", 110): 2}, []),
    "taints-max-pods": (
        {
            ("ng-taints-1", "m5.large", 123): 2,
            ("ng-taints-2", "m5.large", 29): 2,
            ("mng-max-pods-1", "m5.large", 123): 1,
            ("mng-max-pods-2", "m5.large", 123): 1,
        },
        [],
    ),
}


def census(result):
    return Counter((n.group, n.labels[INSTANCE_TYPE], n.allocatable["pods"]) for n in result.nodes)


def test_every_example_is_covered(shared):
    names = {path.stem for path in (shared / "real/eksctl").iterdir()}
    assert names == {*EXPECTED, "workshop-placeholders"}


@pytest.mark.parametrize("name", EXPECTED)
def test_example(shared, name):
    nodes, missing = EXPECTED[name]
    result = load((shared / f"real/eksctl/{name}.yaml").read_text())
    assert census(result) == nodes
    assert findings(result) == [("not-modelled", object) for object in missing]


def test_the_workshop_needs_its_placeholders_filled(shared):
    text = (shared / "real/eksctl/workshop-placeholders.yaml").read_text()
    with pytest.raises(InputError, match=r"(?s)AWS_REGION.*envsubst"):
        load(text)
    result = load(text.replace("${AWS_REGION}", "us-west-2").replace("${EKS_CLUSTER_NAME}", "w"))
    assert (census(result), result.findings) == ({("default", "m5.large", 110): 3}, ())


def test_the_placement_group_article_has_two_faults_in_its_script(shared):
    result = load((shared / "articles/placement-groups.yaml").read_text())
    faults = [each for each in result.findings if not each.object.startswith("deployment/")]
    assert [(f.code, f.object) for f in faults] == [
        ("invalid", "nodegroup/partition-node-group")
    ] * 2
    assert "NodeConfig" in faults[0].message
    assert "${GROUP_NAME}/${PARTITION_NUMBER}" in faults[1].message
    assert census(result) == {("partition-node-group", "r6i.xlarge", 58): 2}
    assert result.node_groups[0].placement_group == "nginx-partition"
