"""`capacity` with NodePools, and what its answers cost."""

from pathlib import Path

import pytest

import bayplan
from bayplan.questions.capacity import extra_replicas, instance_types
from tests import builders as b
from tests.karpenter import build
from tests.karpenter.build import TYPE, rule

CASES = Path(__file__).parents[1] / "cases" / "autoscalers"
ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
WEB = b.deployment("web", 6, cpu="250m", memory="512Mi")


def pool(allowed=None, **spec):
    return build.pool(*(rule(key, *values) for key, values in (allowed or {}).items()), **spec)


def fixed(instance_type, count=3, **fields):
    group = {"name": "web", "instanceType": instance_type, "count": count, "zones": ZONES}
    return b.config(group, **fields)


def sized(*manifests, **goal):
    return bayplan.capacity(b.load(*manifests), runs=2, **goal)


def test_autoscalers_never_lower_the_count_of_replicas():
    cluster = bayplan.load(CASES / "capacity-fewer-with-autoscaler.yaml")

    answer = bayplan.capacity(cluster, "deploy/web").replicas

    assert answer.more == 87
    assert answer.autoscaled.more >= 87
    assert answer.autoscaled.stopped_by.by == "addresses"


def test_no_node_is_launched_for_a_pod_that_is_scheduled_and_gets_no_address():
    manifests = fixed("m5.xlarge", 1), pool({TYPE: ["m5.xlarge"]}), b.deployment("web", 1)

    answer = bayplan.capacity(b.load(*manifests, cni="MINIMUM_IP_TARGET=6"), "deploy/web").replicas

    assert (answer.stopped_by.by, answer.autoscaled.stopped_by.by) == ("addresses", "addresses")
    assert answer.schedulable > answer.more == answer.autoscaled.more


def test_subnets_end_the_growth_of_a_pool_without_limits():
    subnets = [{"cidr": f"10.0.{n}.0/24", "zone": zone} for n, zone in enumerate(ZONES)]
    manifests = b.config(subnets=subnets), pool({TYPE: ["m5.xlarge"]})

    grown = bayplan.capacity(b.load(*manifests, WEB), "deploy/web").replicas.autoscaled

    assert grown.stopped_by.by == "addresses"
    # A node holds 15 pods and, with its warm ENI, 45 addresses: a /24 has room for five or six.
    assert 3 * 5 * 15 <= grown.more + 6 <= 3 * 6 * 15


@pytest.mark.parametrize(("quota", "end"), [(100, (94, "admission")), (10**6, None)])
def test_a_quota_ends_it_too_or_the_count_is_a_floor(quota, end, monkeypatch):
    monkeypatch.setattr(extra_replicas, "_MOST_ON_NEW_NODES", 200)
    cluster = b.load(pool({TYPE: ["m5.large"]}), WEB, b.quota({"pods": str(quota)}))

    grown = bayplan.capacity(cluster, "deploy/web").replicas.autoscaled

    assert (grown.stopped_by and (grown.more, grown.stopped_by.by)) == end
    assert end or grown.more > 200


@pytest.mark.parametrize("cpu", ["0", "8"])
def test_the_limit_of_a_pool_is_named_as_what_stops_it(cpu):
    limited = pool({TYPE: ["m5.xlarge"]}, limits={"cpu": cpu})

    answer = bayplan.capacity(b.load(b.node("n1"), limited, WEB), "deploy/web").replicas

    assert "limit" in answer.autoscaled.stopped_by.fix
    assert "limit" not in answer.stopped_by.fix


def test_cluster_autoscaler_adds_nothing_below_its_priority_cutoff():
    cluster = bayplan.load(CASES / "ca-expendable-priority.yaml")

    assert bayplan.capacity(cluster, "deploy/a").replicas.autoscaled.more == 0


def test_the_rest_of_a_limit_goes_to_smaller_types():
    limited = pool({TYPE: ["m5.large", "m5.4xlarge"]}, limits={"cpu": "20"})
    cluster = b.load(b.node("n1", 1), limited, b.deployment("web", 1, cpu=1))

    grown = bayplan.capacity(cluster, "deploy/web").replicas.autoscaled

    assert (grown.groups[0].nodes, grown.more) == (3, 15 + 1 + 1)


def test_surviving_a_zone_takes_two_nodes_of_a_current_type():
    cluster = bayplan.load(CASES / "capacity-odd-instance-type.yaml")

    answer = bayplan.capacity(cluster, survive="zone", runs=2).nodes

    assert (answer.groups[0].size, answer.needed, len(answer.groups[0].zones)) == (
        "c6a.large",
        2,
        2,
    )
    assert (answer.now, answer.launched) == (1, 1)
    assert answer.monthly_needed == pytest.approx(2 * 0.0765 * 730, abs=0.01)


def test_a_pool_of_every_type_gives_a_small_node_for_small_pods():
    answer = sized(pool(), WEB).nodes

    assert answer.needed == 1
    assert answer.groups[0].size.endswith((".medium", ".large"))


def test_it_says_where_karpenter_would_pick_a_previous_generation():
    reply = sized(pool({TYPE: ["m3.medium", "m6i.large"]}), b.deployment("web", 1, cpu="100m"))

    (group,) = reply.nodes.groups
    assert (group.size, group.karpenter_picks) == ("m6i.large", ("m3.medium",))


def test_a_previous_generation_stays_if_a_pod_selects_it():
    web = b.deployment("web", 1, nodeSelector={TYPE: "m3.medium"})

    (group,) = sized(pool({TYPE: ["m3.medium", "m6i.large"]}), web).nodes.groups

    assert (group.size, group.karpenter_picks) == ("m3.medium", ())


def test_a_label_that_a_pod_chooses_is_on_every_added_node():
    web = b.deployment("web", 2, cpu=1, nodeSelector={"team": "b"})

    answer = sized(pool({TYPE: ["m5.xlarge"], "team": ["a", "b"]}), web, survive="zone").nodes

    assert (answer.needed, answer.unplaceable, answer.unrecovered) == (2, 0, 0)


def test_a_pool_is_sized_past_its_limit():
    limited = pool({TYPE: ["m5.xlarge"]}, limits={"cpu": "0"})

    (group,) = sized(limited, b.deployment("web", 6, cpu=1)).nodes.groups

    assert (group.needed, group.max_count) == (2, 0)


def test_a_pod_that_no_type_holds_gets_karpenters_reason():
    reply = sized(pool({TYPE: ["m5.large"]}), WEB, b.deployment("big", 1, cpu=8))

    assert "largest type of NodePool apps" in reply.findings[0].message


@pytest.mark.parametrize("own", ["m5.2xlarge", "m6g.2xlarge"])
def test_the_cheaper_type_holds_everything_when_it_is_written_out(own):
    apart = b.deployment("db", 5, cpu="100m", affinity=b.away_from(b.term("db")))

    (group,) = sized(fixed(own), WEB, apart, survive="zone").nodes.groups
    other = group.cheaper
    (again,) = sized(fixed(other.instance_type), WEB, apart, survive="zone").nodes.groups

    assert other.monthly < group.monthly_needed
    assert ("g" in other.instance_type.partition(".")[0]) == ("g." in own)
    assert (again.needed, again.monthly_needed, again.cheaper) == (
        other.needed,
        other.monthly,
        None,
    )


def test_a_pool_gets_the_cheapest_of_the_types_that_it_allows():
    allowed = pool({TYPE: ["m5.xlarge", "m5.4xlarge"], b.ZONE: ZONES})

    (group,) = sized(allowed, b.deployment("web", 12, cpu=1), survive="zone").nodes.groups

    assert (group.size, group.needed) == ("m5.4xlarge", 2)
    assert (group.cheaper.instance_type, group.cheaper.needed) == ("m5.xlarge", 6)


def test_a_cheaper_type_has_a_node_for_each_pod_that_must_be_alone(monkeypatch):
    monkeypatch.setattr(instance_types, "PLACEMENTS", 1)
    apart = b.deployment("db", 9, cpu="100m", affinity=b.away_from(b.term("db")))

    assert sized(fixed("m5.2xlarge"), apart).nodes.groups[0].cheaper.needed == 9


def test_no_other_type_is_proposed_for_pods_that_select_theirs():
    web = b.deployment("web", 1, nodeSelector={TYPE: "m5.2xlarge"})

    assert sized(fixed("m5.2xlarge"), web).nodes.groups[0].cheaper is None


def test_only_offered_types_are_proposed():
    prices = {"m5.2xlarge": 0.4, "m6i.xlarge": 0.2}
    offerings = [
        {"instanceType": name, "zone": zone, "capacityType": "on-demand", "hourly": hourly}
        for name, hourly in prices.items()
        for zone in ZONES
    ]

    (group,) = sized(fixed("m5.2xlarge", offerings=offerings), WEB).nodes.groups

    assert (group.monthly_now, group.monthly_needed) == (876, 292)
    assert (group.cheaper.instance_type, group.cheaper.monthly) == ("m6i.xlarge", 146)


def test_nodes_without_a_price_cost_an_unknown_amount():
    answer = sized(b.node("n1"), WEB).nodes

    assert (answer.monthly_now, answer.monthly_needed, answer.unpriced) == (None, None, 1)


def test_it_says_so_if_it_keeps_no_node_for_karpenter_itself():
    system = fixed("m5.large", 2)
    on_pool = b.deployment("web", 2, cpu=1, nodeSelector={"karpenter.sh/nodepool": "apps"})
    off_pool = b.deployment("karpenter", 1, cpu=1, nodeSelector={TYPE: "m5.large"})
    manifests = system, pool({TYPE: ["m5.xlarge"]}), on_pool

    assert "Karpenter itself must run" in " ".join(sized(*manifests).assumptions)
    assert "Karpenter itself must run" not in " ".join(sized(*manifests, off_pool).assumptions)


def test_anti_affinity_leaves_room_for_one_replica_on_a_new_node():
    web = b.deployment("web", 1, cpu="100m", affinity=b.away_from(b.term("web")))
    cluster = b.load(pool({TYPE: ["m5.xlarge"]}, limits={"cpu": 12}), web)

    [group] = bayplan.capacity(cluster, "deploy/web").replicas.autoscaled.groups

    assert group.per_node == 1
