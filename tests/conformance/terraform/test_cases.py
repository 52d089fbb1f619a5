"""Real plans and states, most of them of the eks module, against what their source builds."""

import gzip
import json

import pytest

import bayplan
from tests.builders import as_json, config, deployment
from tests.inputs.terraform.secrets import assert_keeps_secrets

CASES = ("01", "02", "04", "05", "06", "07", "10", "11", "12", "13", "14", "15", "17", "20", "21")
RAW_STATES = [("02", "raw.tfstate.gz"), ("05", "raw.tfstate.gz")]
NOT_MODELLED = {
    "07": {"nodegroup/edge"},
    "10": {f'terraform/kubectl_manifest.eni_config["eu-west-1{zone}"]' for zone in "abc"},
    "12": {"terraform/kubectl_manifest.node_class", "terraform/helm_release.karpenter"},
    "14": {f"nodegroup/{name}" for name in ("wide", "sliced", "indexed", "local", "public")},
    "15": {"nodegroup/apps"},
    "17": {"nodegroup/marked"},
}
TYPE = "node.kubernetes.io/instance-type"


def unpacked(path):
    data = path.read_bytes()
    return bayplan.InputText(path.stem, gzip.decompress(data) if path.suffix == ".gz" else data)


def text(*manifests):
    return bayplan.InputText("more.json", as_json(*manifests).encode())


@pytest.fixture(scope="module")
def case(shared):
    """From a case's number, its truth and its file."""
    truths = json.loads((shared / "terraform/truth.json").read_text())
    assert {name[:2] for name in truths if name[0] != "_"} == set(CASES)

    def find(number, file=None):
        name = next(each for each in truths if each.startswith(number))
        return truths[name], unpacked(shared / "terraform" / name / (file or truths[name]["file"]))

    return find


def not_modelled(cluster):
    gaps = (each for each in cluster.findings if each.code == "not-modelled")
    return {part.object for each in gaps for part in each.unfolded}


def blocks(cluster, group, kind="subnet"):
    cidrs = {each.name: each.cidr for each in cluster.network.subnets}
    return {cidrs[getattr(each.network, kind)] for each in group.templates}


def check_group(cluster, truth, *, whole=True):
    """Unless `whole`, only its size and type."""
    (group,) = (each for each in cluster.node_groups if each.name == truth["name"])
    nodes = [each for each in cluster.nodes if each.group == group.name]
    assert (len(nodes), group.max_count) == (truth["desired"], truth["max"])
    node = nodes[0]
    assert node.labels[TYPE] in (truth["instanceTypes"] or ["t3.medium"])
    assert group.source.within.rpartition(".")[0].endswith(
        "aws_eks_node_group" if truth["managed"] else "aws_autoscaling_group"
    )
    if not whole:
        return
    assert {k: v for k, v in node.labels.items() if "/" not in k or k in truth["labels"]} == truth[
        "labels"
    ]
    assert [str(each) for each in node.taints] == truth["taints"]
    assert node.labels["kubernetes.io/arch"] == truth.get("arch", "amd64")
    assert truth["maxPods"] in (None, node.capacity["pods"])
    assert round(node.capacity["ephemeral-storage"] / 2**30) == (truth["diskGiB"] or 20)
    assert {each.zone for each in group.templates} == set(truth["zones"])
    assert blocks(cluster, group) == set(truth["subnetCidrs"])
    if truth["managed"]:
        assert node.labels["eks.amazonaws.com/capacityType"] == truth["capacityType"]
    assert group.max_unavailable == truth.get("maxUnavailable", group.max_unavailable)
    placed = [
        {"name": each.name, "strategy": each.strategy, "partitions": each.partitions}
        for each in cluster.placement_groups
        if each.name == group.placement_group
    ]
    assert placed == ([truth["placementGroup"]] if truth["placementGroup"] else [])


@pytest.mark.parametrize(("number", "file"), [*((n, None) for n in CASES[:-1]), *RAW_STATES])
def test_a_case_reads_as_its_source_says_or_is_not_modelled(case, number, file):
    truth, given = case(number, file)
    more = [case("13", "describe-subnets.json.gz")[1]] if number == "13" else []
    cluster = bayplan.load([given, *more])
    assert (cluster.name, str(cluster.version)) == (truth["cluster"], truth["version"])
    assert cluster.prices.region == truth["region"]
    assert not_modelled(cluster) == NOT_MODELLED.get(number, set())
    assert {e.name for e in cluster.node_groups if not e.node_pool} == {
        e["name"] for e in truth["nodeGroups"]
    }
    for group in truth["nodeGroups"]:
        if group["name"] != "marked":
            check_group(
                cluster, group, whole=f"nodegroup/{group['name']}" not in not_modelled(cluster)
            )
    variables = cluster.network.variables if cluster.network else {}
    truth["cni"].pop("ADDITIONAL_ENI_TAGS", None)
    assert {name: each.value for name, each in variables.items()} == truth["cni"]
    replicas = {each.name: each.replicas for each in cluster.workloads}
    has_dns = truth["bootstrapSelfManagedAddons"] or "coredns" in truth["addons"]
    assert replicas.get("coredns") == (truth.get("corednsReplicas", 2) if has_dns else None)
    pools = truth.get("autoMode", {}).get("nodePools", ["default"] * ("karpenter" in truth))
    assert [each.name for each in cluster.node_groups if each.node_pool] == pools


@pytest.mark.parametrize("number", ["07", "10", "12", "13", "14", "15"])
def test_what_cannot_be_known_is_never_ok(case, number):
    plan = bayplan.plan(bayplan.load([case(number)[1], text(deployment(replicas=3))]))
    assert not plan.complete
    assert {each.question for each in plan.answers if each.status == "ok"} <= {"rules"}


@pytest.mark.parametrize("number", ["07", "14", "15"])
def test_a_config_settles_it(case, number):
    truth, given = case(number)
    groups = [
        {"name": each["name"], "subnets": each["subnetCidrs"], "labels": each["labels"]}
        | ({"maxPods": each["maxPods"]} if each["maxPods"] else {})
        for each in truth["nodeGroups"]
    ]
    cluster = bayplan.load([given, text(config(*groups))])
    assert not_modelled(cluster) == set()
    for group in truth["nodeGroups"]:
        check_group(cluster, group)


@pytest.mark.parametrize("name", ["blue", "green"])
def test_a_config_chooses_one_of_two_clusters(case, name):
    truth, given = case("21")
    with pytest.raises(bayplan.InputError, match=r"(?s)blue and green.*metadata: \{name: blue\}"):
        bayplan.load([given])
    cluster = bayplan.load([given, text(config(metadata={"name": name}))])
    assert (cluster.name, len(cluster.node_groups)) == (name, 1)
    check_group(cluster, truth["clusters"][name]["nodeGroups"][0])


def test_manifests_give_pod_subnets_and_a_node_class(case):
    truth, given = case("20")
    cluster = bayplan.load([given])
    (pool,) = (each for each in cluster.node_groups if each.node_pool)
    assert blocks(cluster, pool) == set(truth["karpenter"]["nodeClass"]["subnetCidrs"])
    assert pool.templates[0].capacity["pods"] == 50
    assert blocks(cluster, pool, "pod_subnet") == {
        e["cidr"] for e in truth["subnets"] if e["role"] == "pods"
    }


def test_a_later_plan_starts_from_its_prior_state(case):
    cluster = bayplan.load([case("06")[1]], prior_state=True)
    for group in case("05")[0]["nodeGroups"]:
        check_group(cluster, group | ({"desired": 5} if group["name"] == "general" else {}))


def test_sensitive_values_are_planned_with_and_never_shown(case, tmp_path):
    given = case("17")[1]
    (tmp_path / "plan.json").write_bytes(given.data)
    assert_keeps_secrets(tmp_path / "plan.json", "CANARY", "m5.2xlarge")
    cluster = bayplan.load([given])
    like = {"name": "like", "instanceType": "m5.2xlarge", "maxPods": 33, "volumeSize": 20}
    (twin,) = bayplan.load([text(config(like))]).nodes
    assert [e.allocatable for e in cluster.nodes if e.group == "marked"] == [twin.allocatable] * 2
    assert "invalid nodegroup/unmarked" in {each.subject for each in cluster.findings}


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("guards/binary.tfplan", "binary form.*terraform show -json FILE"),
        ("guards/plan-log.jsonl.gz", "log of `terraform plan -json`.*-out=tfplan"),
        ("guards/plan-text.txt.gz", "as text.*-out=tfplan"),
        ("guards/empty-state.json.gz", "state is empty.*workspace"),
        ("guards/errored.json.gz", "plan failed.*save the plan again"),
        ("guards/destroy.json.gz", "destroys plain.*terraform show -json"),
    ],
)
def test_each_guard_has_its_message(shared, file, words):
    with pytest.raises(bayplan.InputError, match=f"(?s){words}"):
        bayplan.load([unpacked(shared / "terraform" / file)])


def test_a_targeted_plan_keeps_the_groups_that_it_passes_over(shared):
    cluster = bayplan.load([unpacked(shared / "terraform/guards/targeted.json.gz")])
    sizes = {each.name: each.max_count for each in cluster.node_groups}
    assert sizes == {"web": 6, "db": 8, "batch": 10, "tools-0": 2, "tools-1": 2}


def test_the_control_plane_is_not_put_in_the_nodes_subnets_if_it_has_its_own(case):
    network = bayplan.load(case("04")[1]).network
    assert any("private" in each.name for each in network.subnets)
    assert not [each for each in network.assumptions if "The control plane holds" in each]
