"""Short ways to ask about addresses. Keyword arguments in capitals are aws-node's variables."""

import bayplan
from bayplan.model.network import CniSettings
from bayplan.simulation.cni.pool import PoolRules
from tests import builders
from tests.inputs.aws.build import ZONE
from tests.inputs.network import build as objects
from tests.rollouts import build as rollouts

PREFIXES = {"ENABLE_PREFIX_DELEGATION": "true"}
CUSTOM = {"AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG": "true"}
TRUNK = {"ENABLE_POD_ENI": "true"}
IPV6 = {"ENABLE_IPv6": "true", "ENABLE_IPv4": "false", **PREFIXES}


def written(variables):
    return [f"{name}={value}" for name, value in variables.items()]


def calculate(
    type="m5a.xlarge", pods=10, *, count=1, subnets=(), max_pods=None, ask=None, **variables
):
    """In one zone. `ask` is `steps` or `tune`."""
    cluster = bayplan.instances(
        type, count=count, zones=1, max_pods=max_pods, cni=written(variables), subnets=subnets
    )
    return bayplan.ips(cluster, pods=pods, **({ask: True} if ask else {}))


def survey(*documents, subnets=(), pods=None, tune=False, **variables):
    cluster = builders.load(*documents, subnets=subnets, cni=written(variables))
    return bayplan.ips(cluster, pods=pods, tune=tune)


def group(name="web", count=1, most=None, type="m5a.xlarge", zones=(ZONE,), **fields):
    sizes = {"count": count, "maxCount": count if most is None else most}
    return builders.config({"name": name, "instanceType": type, "zones": zones} | sizes | fields)


def dumped_node(name="n1", ip="10.0.0.20", **fields):
    """An m5.large: 3 ENIs of 10 addresses. It is the instance `i-<name>` of the group `web`."""
    return objects.node(name, ip=ip, **fields)


def running_pods(count, on="n1", **spec):
    return [builders.running(f"{on}-{number}", on, **spec) for number in range(count)]


def hpa(target, most):
    return rollouts.hpa(target, 1, most)


def rules(enis=4, slots=14, max_pods=58, *, trunk=False, subnets=("a",), **settings):
    """By default an m5a.xlarge in the subnet `a`."""
    cni = CniSettings(**settings)
    return PoolRules(
        cni=cni,
        prefixes=cni.prefix_delegation,
        eni_limit=enis,
        slots_per_eni=slots,
        max_pods=max_pods,
        subnet="a",
        new_eni_subnets=subnets,
        idle_subnets=frozenset(),
        trunk=trunk,
        serves_ipv6=False,
    )


def only(items):
    (item,) = items
    return item


def by_subnet(reply, field="used"):
    return {each.name: getattr(each, field) for each in reply.subnets}
