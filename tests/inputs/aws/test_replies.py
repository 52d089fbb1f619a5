import copy
import json
from contextlib import suppress

import pytest
import yaml

from bayplan.inputs.load import load_cluster
from bayplan.model.errors import BayplanError, InputError
from tests.inputs.aws.build import (
    eksctl_group,
    eni,
    instance,
    listed,
    managed_group,
    member,
    of_group,
    reservations,
    scaling_group,
    subnet,
)
from tests.inputs.nodes.test_bad_input import paths

ID = "subnet-0123abcd"
WHOLE = subnet(ID, free=200)


@pytest.fixture
def load(tmp_path):
    def load_text(text, nodes=("1:m5.large",)):
        (tmp_path / "reply").write_text(text)
        return load_cluster([tmp_path / "reply"], nodes=nodes)

    return load_text


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize(
    "reply",
    [
        {"Subnets": [WHOLE]},
        [[WHOLE]],
        [{"CidrBlock": "10.0.0.0/24", "AvailableIpAddressCount": 200, "Tags": None}],
        [{"id": ID, "cidr": "10.0.0.0/24", "az": "eu-west-1a", "free": 200}],
        [{"SubnetId": ID, "CidrBlock": "10.0.0.0/24", "FreeIPs": 200}],
    ],
)
def test_a_subnet_is_read_whole_or_cut_down(load, write, reply):
    cluster = load(write(reply))
    assert [(each.cidr, each.used) for each in cluster.network.subnets] == [("10.0.0.0/24", 51)]
    assert not cluster.findings
    assert not any("skipped" in sentence for sentence in cluster.assumptions)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ([{"id": ID, "n": 1}, {"id": ID, "n": 2}], "its keys are id and n"),
        ([{"cidr": "10.0.0.0/24", "n": 200}], "its keys are cidr and n"),
        ([{"InstanceType": "m5.large"}], "its keys are InstanceType"),
        ([{"NetworkInterfaceId": "eni-1", "SubnetId": ID}], "too little"),
        ({"Subnets": [WHOLE], "NextToken": "more"}, "later pages"),
    ],
)
def test_what_cannot_be_used_makes_the_result_incomplete(load, reply, words):
    (finding,) = load(json.dumps(reply)).findings
    assert (finding.code, finding.line) == ("not-modelled", 1)
    assert words in finding.message


def test_values_without_keys_are_pointed_out(load):
    assert "without keys" in load('[["10.0.0.0/24", 200]]').assumptions[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps([["eu-west-1a", ID]]), "no keys"),
        (yaml.safe_dump([["eu-west-1a", ID]]), "no keys"),
        ("SUBNETS\tFalse\teu-west-1a", "text or a table"),
        ("CLUSTER\tNODEGROUP\tSTATUS\n", "eksctl get"),
        (json.dumps(subnet(free="many")), "AvailableIpAddressCount must be a whole number"),
        (json.dumps(subnet(free=300)), "has 251 usable"),
        (json.dumps(instance("i-1", eni("10.0.0.9"), type="m5.larg")), "Did you mean m5.large"),
    ],
)
def test_unusable_output_is_named(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text, nodes=())


def test_whatever_stands_in_any_field_the_answer_is_a_cluster_or_our_own_error(load):
    replies = [
        subnet(),
        reservations(instance("i-1", eni("10.0.0.9"), tagged=of_group())),
        listed(eni("10.0.0.20", index=1, prefixes=["10.0.0.32/28"]), "i-1"),
        scaling_group("eks-web-1", member("i-1")),
        managed_group(),
        eksctl_group(),
    ]
    assert len(load(json.dumps(replies), nodes=()).nodes) == 1
    for *parents, last in filter(None, paths(replies)):
        for odd in (None, "", -1, [None], {}):
            changed = place = copy.deepcopy(replies)
            for step in parents:
                place = place[step]
            place[last] = odd
            with suppress(BayplanError):
                load(json.dumps(changed), nodes=())
