"""`bayplan ips` as it is typed."""

import json

import pytest

from tests.addresses.build import group
from tests.builders import deployment
from tests.cli.command import run
from tests.inputs.network.build import aws_node

TYPE = "ips --instance-type m5a.xlarge"


def ips(arguments):
    return run(*f"{TYPE} {arguments}".split())


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_json_has_the_fields_of_the_contract():
    result = ips("--pods 10 --nodes 2 --subnet 10.0.0.0/24@us-west-2b -o json")
    reply = json.loads(result.stdout)
    assert (result.exit_code, reply["version"], reply["complete"]) == (0, 1, True)
    node = {"enis": 2, "addresses": 30, "pods_without_address": 0}
    subnet = {"name": "10.0.0.0/24", "zone": "us-west-2b", "usable": 251, "used": 60}
    assert [each.items() >= node.items() for each in reply["nodes"]] == [True, True]
    assert [each.items() >= subnet.items() for each in reply["subnets"]] == [True]
    assert any("not been run against AWS" in each for each in reply["assumptions"])


def test_nodes_are_spread_over_the_zones():
    reply = json.loads(ips("--pods 1 --node-count 5 --zones 2 -o json").stdout)
    assert [each["used"] for each in reply["subnets"]] == [90, 60]


def test_the_tables_of_a_subnet_that_runs_dry():
    result = ips("--pods 50 --subnet 10.0.0.0/26")
    assert result.exit_code == 1
    assert rows(result.stdout)[9:14] == [
        "SUBNET ZONE NODES USABLE IN USE WARM FREE WANTED RUNS DRY AT SMALLEST CIDR",
        "10.0.0.0/26 us-west-2a 1 59 45 0 14 60 node 1 /25",
        "",
        "NODE TYPE SUBNET ENIS ADDRESSES PODS WARM ROOM FOR NO ADDRESS",
        "m5a-xlarge-1 m5a.xlarge 10.0.0.0/26 3 45 42 0 6 pods 8 pods",
    ]


def test_steps_say_what_each_pod_set_off():
    lines = rows(ips("--pods 29 --steps --cni MAX_ENI=2").stdout)
    expected = {
        "0 1 14 15 14 at boot",
        "1 2 28 30 27 +1 ENI, +15 addresses",
        "29 2 28 30 0 no address",
    }
    assert expected <= set(lines)


def test_tune_prints_a_command_and_json_that_can_be_pasted():
    lines = rows(ips("--pods 10 --nodes 12 --subnet 10.0.0.0/24 --tune").stdout)
    assert sum(line.startswith("kubectl set env") for line in lines) == 1
    (values,) = (json.loads(line) for line in lines if line.startswith("{"))
    assert values == {"env": {"WARM_IP_TARGET": "8", "MINIMUM_IP_TARGET": "18"}}


def test_plan_fails_on_a_dry_subnet():
    result = run("plan", "-", "--subnet", "10.0.0.0/28", stdin=[group(), deployment(replicas=12)])
    assert result.exit_code == 1
    assert any(line.startswith("addresses FAIL 11 of 11 used") for line in rows(result.stdout))


def test_a_manifest_that_stops_aws_node_is_not_called_ok():
    manifest = aws_node(ENABLE_PREFIX_DELEGATION="true")
    result = run("ips", "-", "-o", "json", stdin=[group(), manifest])
    reply = json.loads(result.stdout)
    assert (result.exit_code, reply["answer"]["status"]) == (1, "unknown")
    assert "WARM_PREFIX_TARGET" in reply["findings"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("ips", "--instance-type"),
        ("ips --instance-type m5a.xlarg", "m5a.xlarg"),
        ("ips --zones 2", "--zones"),
        (f"{TYPE} cluster.yaml", "without files"),
        (f"{TYPE} --pods -1", "--pods"),
        (f"{TYPE} --nodes 0", "number of nodes"),
        (f"{TYPE} --nodes 2:m5.large", "--nodes 6"),
        (f"{TYPE} --nodes 2 --node-count 3", "once"),
        (f"{TYPE} --zones 0", "zones"),
        (f"{TYPE} --subnet 10.0.0.0/33", "10.0.0.0/33"),
        (f"{TYPE} --subnet 10.0.0.0/29", "10.0.0.0/29"),
        (f"{TYPE} --subnet 10.0.0.0/24 --subnet 10.0.0.128/25", "10.0.0.128/25"),
        (f"{TYPE} --cni WARM_IP_TARGETS=2", "Did you mean WARM_IP_TARGET?"),
        (f"{TYPE} --cni ENABLE_PREFIX_DELEGATION=true --cni WARM_PREFIX_TARGET=0", "refuses"),
    ],
)
def test_bad_input_is_named(arguments, named):
    result = run(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr
