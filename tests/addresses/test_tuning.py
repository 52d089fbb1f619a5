"""`--tune`, judged by applying what it proposes."""

import json
import shlex

import pytest

from tests.addresses.build import IPV6, PREFIXES, calculate, group, survey
from tests.builders import deployment
from tests.replies import codes


def assignments(tuning):
    words = shlex.split(tuning.kubectl)
    assert words[:7] == ["kubectl", "set", "env", "daemonset", "aws-node", "-n", "kube-system"]
    return dict(word.split("=") for word in words if "=" in word)


@pytest.mark.parametrize(
    ("count", "pods", "warm"), [(12, 10, 8), (16, 10, 4), (20, 10, 1), (9, 20, 5)]
)
def test_the_proposal_fits_and_one_more_warm_address_does_not(count, pods, warm):
    def reply(**variables):
        return calculate(pods=pods, count=count, subnets="10.0.0.0/24", **variables)

    tuning = reply(ask="tune").tuning
    proposal = assignments(tuning)
    assert (tuning.present.fits, int(proposal["WARM_IP_TARGET"])) == (False, warm)
    applied = reply(**proposal)
    assert applied.answer.status == "ok"
    assert tuning.addresses_saved == reply().subnets[0].wanted - applied.subnets[0].used
    assert reply(WARM_IP_TARGET=warm + 1).answer.status == "fail"


def test_it_tunes_for_the_maximum_size():
    files = (group(count=2, most=12), deployment(replicas=20))
    tuning = survey(*files, subnets="10.0.0.0/24", tune=True).tuning
    assert tuning.proposed.headroom == 8
    assert survey(*files, subnets="10.0.0.0/24", **assignments(tuning)).answer.status == "ok"


def test_one_small_node_does_not_set_the_headroom_of_all():
    files = (group(count=3), group("tiny", type="t3.micro"))
    assert survey(*files, subnets="10.0.0.0/20", tune=True).tuning.proposed.headroom == 14


def test_the_cost_in_ec2_calls():
    tuning = calculate(subnets="10.0.0.0/24", ask="tune").tuning
    # One top-up and three calls for an ENI; then two more ENIs for the other 46 pods.
    assert (tuning.present.ec2_calls, tuning.present.ec2_calls_per_pod) == (4, round(6 / 46, 2))
    assert tuning.leanest.ec2_calls == 11


def test_the_users_other_variables_are_kept_as_text():
    tuning = calculate(ask="tune", MAX_ENI=3, WARM_ENI_TARGET=2, max_pods=44).tuning
    variables = {"MAX_ENI": "3", "WARM_IP_TARGET": "14", "MINIMUM_IP_TARGET": "24"}
    assert json.loads(tuning.addon_configuration) == {"env": variables}
    assert assignments(tuning) == variables


def test_a_minimum_that_no_longer_fits_is_turned_off():
    reply = calculate(pods=0, count=20, subnets="10.0.0.0/24", ask="tune", MINIMUM_IP_TARGET=56)
    assert assignments(reply.tuning) == {"WARM_IP_TARGET": "11", "MINIMUM_IP_TARGET": "0"}


def test_settings_that_strand_pods_do_not_fit():
    tuning = calculate(pods=20, subnets="10.0.0.0/24", ask="tune", MINIMUM_IP_TARGET=10).tuning
    assert (tuning.present.fits, tuning.proposed.fits) == (False, True)


def test_prefixes_are_turned_off_only_if_the_pods_are_still_served():
    def tuned(pods, count):
        subnets = "10.0.0.0/24"
        return calculate(
            "m5.large", pods, count=count, subnets=subnets, ask="tune", **PREFIXES
        ).tuning

    off, risky = tuned(20, 8), tuned(40, 4)
    assert assignments(off)["ENABLE_PREFIX_DELEGATION"] == "false"
    assert "lower max pods" in off.caveats[0]
    assert assignments(risky)["ENABLE_PREFIX_DELEGATION"] == "true"
    assert (risky.proposed.fits, risky.proposed.headroom) == (None, 8)
    assert "/28 blocks" in risky.caveats[0]


def test_nothing_is_proposed_where_nothing_fits():
    reply = calculate(count=21, subnets="10.0.0.0/24", ask="tune")
    assert (reply.tuning.proposed, reply.tuning.kubectl, reply.tuning.leanest.fits) == (
        None,
        None,
        False,
    )
    assert codes(reply) == [("error", "subnet-exhausted")]


def test_ipv6_has_nothing_to_tune():
    reply = calculate(ask="tune", **IPV6)
    assert (reply.tuning, reply.assumptions[-1]) == (None, "There is no warm pool to tune.")
