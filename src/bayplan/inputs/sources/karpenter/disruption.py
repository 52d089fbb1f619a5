"""What decides when Karpenter removes a node: its NodePool's `disruption`, and its NodeClaim."""

import re
from collections.abc import Mapping
from datetime import datetime

from bayplan.inputs.eks.labels import read_labels, read_taint
from bayplan.inputs.fields import Field
from bayplan.inputs.kubernetes.objects.pods import duration_seconds
from bayplan.inputs.specs import NodeClaimSpec
from bayplan.model.frozen import FrozenDict
from bayplan.model.karpenter import DisruptionPolicy, NodeClaimStatus, NodePoolBudget
from bayplan.model.names import HOSTNAME, NODE_POOL
from bayplan.model.nodes import Node

_POLICIES = ("WhenEmpty", "WhenEmptyOrUnderutilized", "WhenUnderutilized", "Balanced")
_REASONS = ("Underutilized", "Empty", "Drifted")
_HASH = "karpenter.sh/nodepool-hash"


def read_disruption(top: Field, template: Field, defaults: DisruptionPolicy) -> DisruptionPolicy:
    field = top["disruption"]
    expiry = template["expireAfter"] or field["expireAfter"]
    budgets = tuple(map(_budget, field["budgets"].items()))
    policy = field["consolidationPolicy"].choice(_POLICIES, _POLICIES[1])
    return DisruptionPolicy(
        policy == "WhenEmpty",
        _duration(field["consolidateAfter"], 0),
        budgets if field["budgets"] else defaults.budgets,
        _duration(expiry, defaults.expire_after_seconds),
        bool(template["terminationGracePeriod"]) or defaults.has_termination_grace_period,
        policy == "Balanced",
    )


def _budget(field: Field) -> NodePoolBudget:
    nodes = field["nodes"].scalar() or "10%"
    if not re.fullmatch(r"[0-9]{1,9}|(100|[0-9]{1,2})%", nodes):
        raise field["nodes"].error(f"must be a number of nodes or a percentage, not {nodes!r}.")
    if bool(field["schedule"]) != bool(field["duration"]):
        raise field.error("must have both a schedule and a duration, or neither.")
    return NodePoolBudget(
        int(nodes.removesuffix("%")),
        nodes.endswith("%"),
        tuple(each.choice(_REASONS) for each in field["reasons"].items()),
        field["schedule"].text(),
        _duration(field["duration"]) or 0,
    )


def _duration(field: Field, default: int | None = None) -> int | None:
    """In seconds. None for `Never`."""
    if not field:
        return default
    if (text := field.scalar()) == "Never":
        return None
    if not re.fullmatch(r"([0-9]{1,9}[hms])+", text):
        raise field.error(f"must be a duration such as 30s or 1h30m, or Never, not {text!r}.")
    return int(duration_seconds(text))


def read_claim(name: str, root: Field, pools: Mapping[str, Field]) -> NodeClaimSpec:
    metadata, spec, status = root["metadata"], root["spec"], root["status"]
    labels = read_labels(metadata["labels"])
    initialized = _true_condition(root, "Initialized")
    since = status["lastPodEventTime"] or (initialized and initialized["lastTransitionTime"])
    claim = NodeClaimStatus(
        name,
        # One that shows no conditions at all was trimmed by hand, and has a Node to tell by.
        initialized=bool(initialized) or not status["conditions"],
        deleting=bool(metadata["deletionTimestamp"]),
        created=_time(created) if (created := metadata["creationTimestamp"]) else None,
        last_pod_event=_time(since) if since else None,
        expire_after_seconds=_duration(spec["expireAfter"]),
        has_termination_grace_period=bool(spec["terminationGracePeriod"]),
        drifted_because=_why_drifted(root, pools.get(labels.get(NODE_POOL, ""))),
    )
    node_name = status["nodeName"].text(name)
    node = Node(
        node_name,
        FrozenDict(labels | {HOSTNAME: node_name}),
        status["capacity"].quantities(),
        status["allocatable"].quantities(),
        tuple(map(read_taint, spec["taints"].items())),
        provider_id=status["providerID"].text() or None,
        planned=True,
        source=root.source,
    )
    return NodeClaimSpec(claim, node, tuple(map(read_taint, spec["startupTaints"].items())))


def _why_drifted(claim: Field, pool: Field | None) -> str:
    if drifted := _true_condition(claim, "Drifted"):
        return drifted["reason"].script() or "Drifted"
    if pool is None:
        return ""
    own, wanted = (each["metadata"]["annotations"] for each in (claim, pool))
    version = f"{_HASH}-version"
    is_comparable = (
        own[_HASH] and wanted[_HASH] and own[version].scalar() == wanted[version].scalar()
    )
    return (
        "NodePoolDrifted" if is_comparable and own[_HASH].scalar() != wanted[_HASH].scalar() else ""
    )


def condition(root: Field, kind: str) -> Field | None:
    conditions = root["status"]["conditions"].items()
    return next((each for each in conditions if each["type"].script() == kind), None)


def _true_condition(root: Field, kind: str) -> Field | None:
    found = condition(root, kind)
    return found if found and found["status"].scalar().lower() == "true" else None


def _time(field: Field) -> float:
    try:
        return datetime.fromisoformat(field.text()).timestamp()
    except ValueError:
        raise field.error("must be a time such as 2026-01-31T12:00:00Z.") from None
