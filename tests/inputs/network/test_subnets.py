import pytest

from bayplan.model.errors import InputError
from tests.inputs.aws.build import subnet
from tests.inputs.network.build import assumes, networks, node, subnets
from tests.inputs.nodes.build import config, eksctl

PUBLIC = "nodeGroups: [{name: web, desiredCapacity: 3}]\n"
PRIVATE = "nodeGroups: [{name: web, desiredCapacity: 3, privateNetworking: true}]\n"
TWO_ZONES = "availabilityZones: [eu-west-1a, eu-west-1b]\n"
FIVE_ZONES = f"availabilityZones: {[f'eu-west-1{letter}' for letter in 'abcde']}\n"


@pytest.mark.parametrize(
    ("body", "cidrs"),
    [
        (PUBLIC, [f"192.168.{third}.0/19" for third in (0, 32, 64)]),
        (PRIVATE, [f"192.168.{third}.0/19" for third in (96, 128, 160)]),
        (PRIVATE + TWO_ZONES, ["192.168.64.0/19", "192.168.96.0/19"]),
        (
            PRIVATE + FIVE_ZONES + "vpc: {cidr: 10.0.0.0/20}",
            [f"10.0.{n}.0/24" for n in range(5, 10)],
        ),
    ],
)
def test_eksctls_default_split(load, body, cidrs):
    assert list(subnets(load(eksctl(body)), "cidr").values()) == cidrs


@pytest.mark.parametrize(
    ("body", "tenants"),
    [
        (PUBLIC, [3, 2, 0]),
        (PUBLIC + "vpc: {nat: {gateway: HighlyAvailable}}", [3, 3, 1]),
        (PUBLIC + "vpc: {nat: {gateway: Disable}, controlPlaneOnPrivateSubnets: true}", [0, 0, 0]),
        (PRIVATE, [2, 2, 0]),
    ],
)
def test_the_control_plane_and_nat_gateways_take_addresses(load, body, tenants):
    assert list(subnets(load(eksctl(body)), "other_tenants").values()) == tenants


def test_a_dumped_address_tells_which_zone_eksctl_picked_first(load):
    cluster = load(eksctl(PUBLIC), node(zone="eu-west-1c", ip="192.168.1.1"))
    assert subnets(cluster, "cidr")["public-eu-west-1c"] == "192.168.0.0/19"


def test_options_replace_the_split_and_go_to_the_zones_in_order(load):
    cluster = load(eksctl(PUBLIC), subnets=["10.0.1.0/24", "10.0.0.0/24"])
    assert networks(cluster.nodes) == ["10.0.1.0/24", "10.0.0.0/24", "eu-west-1c"]
    assert subnets(load(eksctl(PUBLIC), subnets=["10.0.0.0/24"]), "zone") == {"10.0.0.0/24": None}


def test_ec2s_figure_for_a_piece_of_the_split_beats_the_estimate(load):
    cluster = load(eksctl(PUBLIC + TWO_ZONES), subnet(cidr="192.168.0.0/19", free=8000))
    assert subnets(cluster, "used", "other_tenants")["subnet-a"] == (187, 0)
    assert networks(cluster.nodes) == ["subnet-a", "public-eu-west-1b", "subnet-a"]
    assert assumes(cluster, "taken to be new")


LISTED = """
    vpc:
      subnets:
        public: {eu-west-1a: {id: subnet-p}}
        private: {one: {id: subnet-a}, two: {id: subnet-b, az: eu-west-1b, cidr: 10.0.1.0/24}}
    nodeGroups: [{name: web, privateNetworking: true, subnets: [one, two]}]
"""


def test_ec2_fills_in_the_zone_and_size_of_a_listed_subnet(load):
    cluster = load(eksctl(LISTED), subnet(zone="eu-west-1c"))
    assert subnets(cluster, "zone", "cidr") == {
        "subnet-a": ("eu-west-1c", "10.0.0.0/24"),
        "subnet-b": ("eu-west-1b", "10.0.1.0/24"),
    }
    assert networks(cluster.nodes) == ["subnet-a", "subnet-b"]
    assert not any("add `az`" in sentence for sentence in cluster.assumptions)
    assert any("add `az`" in sentence for sentence in load(eksctl(LISTED)).assumptions)


def test_a_config_sizes_a_subnet_by_its_id(load):
    sizes = config("subnets: [{name: subnet-a, cidr: 10.0.0.0/26, zone: eu-west-1c, used: 9}]")
    assert subnets(load(eksctl(LISTED), sizes), "usable", "used")["subnet-a"] == (59, 9)


def test_a_group_has_a_template_for_each_zone_and_subnet(load):
    cluster = load(
        config("""
        subnets:
        - {name: a, cidr: 10.0.0.0/24, zone: x}
        - {name: b, cidr: 10.0.1.0/24, zone: x}
        - {name: c, cidr: 10.0.2.0/24, zone: y}
        nodeGroups: [{name: web, count: 3, maxCount: 9, instanceType: m5.large, subnets: [a, b]}]
        """)
    )
    assert networks(cluster.nodes) == ["a", "b", "a"]
    assert networks(cluster.node_groups[0].templates) == ["a", "b"]
    assert assumes(cluster, "No node or pod would use c")


def test_a_dumped_node_is_where_its_address_is_or_else_in_its_zone(load):
    given = ["10.0.0.0/24@eu-west-1a", "10.0.1.0/24@eu-west-1a", "10.0.2.0/24@eu-west-1b"]
    cluster = load([node(ip="10.0.1.9"), node("n2", "eu-west-1b")], subnets=given)
    assert networks(cluster.nodes) == ["10.0.1.0/24", "10.0.2.0/24"]
    assert assumes(cluster, "their zone: n2.")
    assert networks(cluster.node_groups[0].templates, "running") == [False, False]


def test_only_the_clusters_vpc_counts(load):
    listing = [subnet("subnet-o", "172.31.0.0/20", vpc="vpc-0"), subnet()]
    assert networks(load(listing, node(ip="10.0.0.9")).nodes) == ["subnet-a"]
    twins = [subnet(), subnet("subnet-o", vpc="vpc-0")]
    assert assumes(load(twins, nodes=["1:m5.large"]), "taken to be in vpc-1")


def test_discovery_follows_the_tags(load):
    role, owner = "kubernetes.io/role/cni", "cni.networking.k8s.aws/cluster/"
    listing = [
        subnet(tagged={role: "0"}),
        subnet("subnet-b", "10.0.1.0/24", tagged={role: "1", owner + "shop": "shared"}),
        subnet("subnet-c", "10.0.2.0/24", tagged={role: "1", owner + "other": "shared"}),
        subnet("subnet-d", "10.0.3.0/24", "eu-west-1b", tagged={role: "1"}),
    ]
    cluster = load(listing, node(ip="10.0.0.9"), cni=["CLUSTER_NAME=shop"])
    assert subnets(cluster, "cni_role") == {"subnet-a": False, "subnet-b": True}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([config("subnets: [{cidr: 10.0.0.0/30}]")], r":3: subnets\[0\].cidr 10.0.0.0/30 is a /30"),
        ([config("subnets: [{cidr: 10.0.0.0/28, used: 12}]")], "has 11 usable"),
        ([config("nodeGroups: [{name: a, subnets: [b]}]")], "names b, which is not a subnet"),
        ([eksctl(PUBLIC + "vpc: {cidr: 10.0.0.0/25}")], ":5: vpc.cidr .* outside /16 to /24"),
        (
            [config("subnets: [{name: a, cidr: 10.0.0.0/23}]"), subnet()],
            r"1.yaml:1: Subnet subnet-a \(10.0.0.0/24\) overlaps a \(10.0.0.0/23\).*0.yaml:3",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(load, files, words):
    with pytest.raises(InputError, match=words):
        load(*files)
