"""Public files, as they were published, through the command."""

import json

import pytest

from tests.cli.command import run

MI = 2**20


def plan(*arguments):
    result = run("plan", *arguments, "-o", "json", "--only", "rules,fit")
    assert result.stderr == ""
    return result.exit_code, json.loads(result.stdout)


def own_workloads(reply):
    return {each["name"].split("/")[2]: each for each in reply["workloads"] if not each["assumed"]}


def serious(reply):
    return [(f["code"], f["object"]) for f in reply["findings"] if f["severity"] != "note"]


def test_online_boutique_fits_on_the_dumped_eks_nodes(shared):
    status, reply = plan(shared / "real/eks-nodes.json", shared / "real/online-boutique.yaml")

    assert (status, reply["complete"], reply["findings"], len(reply["nodes"])) == (0, True, [], 8)
    assert [each["placed"] for each in reply["workloads"]] == [1] * 12
    # The sums of the twelve Deployments' requests.
    assert sum(node["requested"]["cpu"] for node in reply["nodes"]) == 1570
    assert sum(node["requested"]["memory"] for node in reply["nodes"]) == 1368 * MI
    assert any("1.22.17 is scheduled as 1.29" in each for each in reply["assumptions"])


@pytest.mark.parametrize("name", ["online-boutique", "argo-cd-ha", "aws-node"])
def test_manifests_alone_say_how_to_supply_nodes(shared, name):
    status, reply = plan(shared / f"real/{name}.yaml")

    assert (status, reply["complete"], serious(reply)) == (0, False, [("not-modelled", "cluster")])
    assert "--nodes" in reply["findings"][0]["fix"]


def test_aws_node_runs_on_every_dumped_node(shared):
    status, reply = plan(shared / "real/eks-nodes.json", shared / "real/aws-node.yaml")

    assert (status, reply["findings"]) == (0, [])
    assert [(n["requested"]["pods"], n["requested"]["cpu"]) for n in reply["nodes"]] == [
        (1, 50)
    ] * 8


def test_aws_nodes_manifest_replaces_the_assumed_one(shared):
    _, reply = plan(shared / "real/aws-node.yaml", "--nodes", "3:m5.large")

    assert list(own_workloads(reply)) == ["aws-node"]
    assert [node["requested"]["pods"] for node in reply["nodes"]] == [2, 2, 2]


def test_argo_cd_installs_on_three_nodes(shared):
    status, reply = plan(shared / "real/argo-cd-ha.yaml", "--nodes", "3:m5.large")

    assert (status, reply["complete"], serious(reply)) == (0, True, [])
    assert sum(each["placed"] for each in own_workloads(reply).values()) == 14
    assert list(own_workloads(reply)["argocd-redis-ha-haproxy"]["nodes"].values()) == [1, 1, 1]


def test_argo_cd_lacks_a_node_for_each_third_redis_pod_on_two(shared):
    status, reply = plan(shared / "real/argo-cd-ha.yaml", "--nodes", "2:m5.large", "-n", "argocd")

    assert status == 1
    assert serious(reply) == [
        ("pending", "deployment/argocd/argocd-redis-ha-haproxy"),
        ("pending", "statefulset/argocd/argocd-redis-ha-server"),
    ]


def test_a_list_merged_into_a_mapping_is_refused_at_its_line(shared):
    path = shared / "real/anchors.yaml"
    line = path.read_text().splitlines().index("            - <<: *common-env") + 1

    result = run("plan", path)

    assert result.exit_code == 2
    assert result.stderr.startswith(f"bayplan: {path}:{line}: `<<`")


def test_each_eksctl_file_is_planned_or_names_what_is_missing(shared):
    missing = {}
    for path in sorted((shared / "real/eksctl").iterdir()):
        result = run("plan", path, "--fail-on", "warning", "--only", "rules,fit")
        if result.exit_code:
            missing[path.stem] = result.output

    expected = {
        "15-managed-nodes": "nodegroup/custom-launch-template",
        "16-fargate-profile": "Fargate",
        "22-managed-nodes-launch-template": "nodegroup/launch-template-ng",
        "workshop-placeholders": "envsubst",
    }
    assert missing.keys() == expected.keys()
    assert [name for name, words in expected.items() if words not in missing[name]] == []


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("unknown-field", "podAntiAffinity.topologyKey"),
        ("invalid", "`selector` does not match template `labels`"),
        ("invalid", "spec.template.spec.containers: Required value"),
        ("invalid", "topologyKey: Required value"),
        ("invalid", "placement/partition="),
        ("idle-rule", "no pod matches app=nginx-use."),
    ],
)
def test_each_fault_of_the_articles_yaml_is_found(shared, code, words):
    status, reply = plan(shared / "articles/placement-groups.yaml")

    assert status == 1
    assert [each["code"] for each in reply["findings"] if words in each["message"]] == [code]


@pytest.mark.parametrize(("nodes", "finishes"), [(3, "never"), (4, "always")])
def test_argo_cds_haproxy_needs_a_fourth_node_to_be_updated(shared, nodes, finishes):
    arguments = (shared / "real/argo-cd-ha.yaml", "--nodes", f"{nodes}:m5.large", "-o", "json")
    haproxy = "deployment/default/argocd-redis-ha-haproxy"

    alone = json.loads(run("rollout", haproxy, *arguments).stdout)
    among = json.loads(run("plan", *arguments, "--only", "rules,fit,rollout").stdout)

    assert alone["finishes"] == finishes
    assert serious(alone) == serious(among) == [("rollout-stuck", haproxy)][: finishes == "never"]
