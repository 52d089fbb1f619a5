"""Every finding code: what it means, and what usually fixes it."""

from typing import NamedTuple


class Code(NamedTuple):
    meaning: str
    cure: str


CODES = {
    "invalid": Code(
        "The API server, eksctl or aws-node would reject the object, or admission its pods.",
        "Correct what the message names. Until then the object is left out of the plan.",
    ),
    "unknown-field": Code(
        "A field is misspelt, or at the wrong depth.", "Use the name or the place given."
    ),
    "removed-field": Code(
        "A field is gone from this Kubernetes release.", "Use the field that replaced it."
    ),
    "duplicate-key": Code(
        "A key is written twice, so one of its values is dropped.", "Remove one of the two."
    ),
    "ignored-text": Code(
        "Part of the file is dropped when it is read.", "Remove or re-indent that part."
    ),
    "wrong-unit": Code(
        "A quantity lacks its unit or has the wrong one.", "Write memory as 512Mi, not 512m."
    ),
    "idle-rule": Code(
        "A selector matches no pod, or a key is on no node.",
        "Correct it, or add what it refers to.",
    ),
    "idle-waiver": Code(
        "A waiver names no known code, or matches no finding.", "Correct or remove the waiver."
    ),
    "not-modelled": Code(
        "Pods or nodes that the input stands for are missing from the plan.",
        "Add them to the input as the finding says.",
    ),
    "pending": Code(
        "A pod fits no node.", "Follow the cause given. `bayplan explain` shows every node."
    ),
    "waits-for-node": Code(
        "A pod fits no node, but one that an autoscaler can add would take it.",
        "None is needed, unless the wait is too long.",
    ),
    "quota-exceeded": Code(
        "A ResourceQuota refuses some replicas.", "Raise the quota, or ask for less."
    ),
    "preempts": Code(
        "Running pods of lower priority are deleted to make room.", "Add room beforehand."
    ),
    "multi-attach": Code(
        "Pods that share a ReadWriteOnce disk land on several nodes.",
        "Give each pod its own volume.",
    ),
    "no-volume": Code(
        "Pods can be scheduled to a node on which their volume's CSI driver does not run.",
        "Run the driver's DaemonSet on those nodes, or keep the pods off them.",
    ),
    "attach-limit": Code(
        "A node's EBS volumes and ENIs need more attachments than its instance type has.",
        "Lower the EBS driver's --volume-attach-limit, or use a type with a dedicated EBS limit.",
    ),
    "mixed-os": Code(
        "Pods that select no operating system land on Windows nodes.", "Select kubernetes.io/os."
    ),
    "subnet-exhausted": Code(
        "A subnet has fewer addresses than its nodes ask for.",
        "Shrink the warm pools, or use a larger subnet. `bayplan ips --tune` finds settings.",
    ),
    "subnet-fragmented": Code(
        "A subnet has free addresses, but too few whole /28 prefixes.",
        "Reserve a range for prefixes, or use a new subnet.",
    ),
    "subnet-tight": Code(
        "A subnet is close to full.", "Shrink the warm pools, or plan a larger subnet."
    ),
    "no-address": Code(
        "Pods are scheduled to a node that cannot give them an address.",
        "Lower max pods, or let the node hold more addresses.",
    ),
    "idle-setting": Code(
        "A VPC CNI setting has no effect on these nodes.", "Remove it, or change the nodes."
    ),
    "ignored-setting": Code(
        "A VPC CNI or Config setting is overridden, or is not one that aws-node reads.",
        "Correct or remove it.",
    ),
    "node-pool-skipped": Code(
        "Karpenter launches no node from a NodePool.", "Correct the field that the finding names."
    ),
    "placement-limit": Code(
        "EC2 would refuse to launch these instances in their placement group.",
        "Use fewer instances, more zones or another strategy.",
    ),
    "placement-advice": Code(
        "A placement group is used in a way that is unlikely to do what was meant.",
        "Follow the advice in the finding.",
    ),
    "placement-mismatch": Code(
        "The inputs disagree about a node's placement group or partition.",
        "Correct the node's labels, or refresh the EC2 output.",
    ),
    "rollout-stuck": Code(
        "An update cannot finish.",
        "Let an old pod go first with maxUnavailable, or make room for a new one.",
    ),
    "rollout-skew": Code(
        "An update ends more skewed than the workload's own hard rule allows.",
        "Count each revision separately with matchLabelKeys, and check that it still finishes.",
    ),
    "replicas-reset": Code(
        "Applying `replicas` scales a workload in until its autoscaler scales it out again.",
        "Leave `replicas` out of a manifest that an HPA or ScaledObject targets.",
    ),
    "node-overload": Code(
        "An update or a change of scale takes a node past the memory or CPU limit.",
        "Reserve memory, spread by hostname, or limit the pods on a node with slots.",
    ),
    "outage-total": Code(
        "Losing one node, rack or zone takes every replica of a workload.",
        "Spread its replicas over that kind of domain with a hard rule.",
    ),
    "no-recovery": Code(
        "Pods that an outage or a drain removes are not replaced.",
        "Keep spare room, or relax the rule that the finding names.",
    ),
    "unknown-domain": Code(
        "The rack or zone of some nodes is unknown.", "Label the nodes, or add EC2's output."
    ),
    "shard-together": Code(
        "Pods of one shard share a failure domain.",
        "Give them required anti-affinity on the shard's labels.",
    ),
    "drain-blocked": Code(
        "A disruption budget or an annotation keeps a node from being drained or replaced.",
        "Allow at least one disruption, or run more replicas.",
    ),
    "consolidation-blocked": Code(
        "Karpenter could remove a node, but a budget, an annotation or its NodePool holds it.",
        "Lift what holds it, if the saving is worth the disruption.",
    ),
    "unbalanced": Code(
        "A spread rule, node limit or share stays unmet after every eviction that is sure to help.",
        "Remove the obstacle that the message names, or relax the rule.",
    ),
    "rebalance-stopped": Code(
        "`rebalance --apply` ended with moves still to make.",
        "Look into the cause given, and run it again.",
    ),
    "slot-annotation": Code(
        "A node's bayplan/slots annotation cannot be understood.",
        "Write a whole number, or RESOURCE=NUMBER.",
    ),
    "slots-held": Code(
        "A node's pods use more slots than it should have.",
        "Evict or scale down pods, and the figure follows.",
    ),
    "node-waiting": Code(
        "The controller cannot finish a node's labels or slots.",
        "Follow the cause that the message names.",
    ),
    "traffic-dropped": Code(
        "Calls to a Service from some nodes reach no endpoint.",
        "Run an endpoint on each client's node, or relax the traffic policy.",
    ),
    "hints-off": Code(
        "A Service asks for topology-aware routing, and does not get it.",
        "Run enough endpoints in each zone, or use trafficDistribution.",
    ),
    "hot-endpoint": Code(
        "One endpoint takes far more than its share of a Service's calls.",
        "Spread the endpoints as the clients are spread.",
    ),
}
