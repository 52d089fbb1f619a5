"""Remedies that change nodes and their networking, by the code of the finding that they answer."""

from bayplan.remedies.candidate import Remedy
from bayplan.remedies.nodes.max_pods import lower_max_pods, raise_max_pods
from bayplan.remedies.nodes.more_nodes import more_nodes
from bayplan.remedies.nodes.partition_labels import label_partitions
from bayplan.remedies.nodes.trying import reporting_failure
from bayplan.remedies.nodes.warm_pools import drop_idle_variables, lift_pool_limits, smaller_pools

_BY_CODE: dict[str, tuple[Remedy, ...]] = {
    "no-address": (lift_pool_limits, lower_max_pods, smaller_pools),
    "subnet-exhausted": (smaller_pools,),
    "subnet-fragmented": (smaller_pools,),
    "subnet-tight": (smaller_pools,),
    "idle-setting": (drop_idle_variables,),
    "pending": (label_partitions, raise_max_pods, more_nodes),
    "no-recovery": (more_nodes,),
    "rollout-stuck": (more_nodes,),
    "drain-blocked": (more_nodes,),
    "idle-rule": (label_partitions,),
    "unknown-domain": (label_partitions,),
    "ignored-setting": (label_partitions,),
    "invalid": (label_partitions,),
}
_TITLES: dict[Remedy, str] = {
    drop_idle_variables: "aws-node without its idle variables",
    label_partitions: "partition labels at boot",
    lift_pool_limits: "larger address pools",
    lower_max_pods: "a lower max pods",
    more_nodes: "more nodes",
    raise_max_pods: "a higher max pods",
    smaller_pools: "smaller warm pools",
}
"""What each is listed as if it fails before it has a title of its own."""
REMEDIES = {
    code: tuple(reporting_failure(each, _TITLES[each]) for each in remedies)
    for code, remedies in _BY_CODE.items()
}
