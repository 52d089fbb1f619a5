"""Plans the base and the change from one placement, and tells what the change does."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import convert
from msgspec.structs import asdict, replace

from bayplan.model.changes import Fields, differences, group_fields, other_objects, workload_fields
from bayplan.model.cluster import Cluster
from bayplan.model.findings import NOT_MODELLED, parts_of
from bayplan.model.names import ARCH
from bayplan.model.nodes import Node
from bayplan.model.pods import PodTemplate
from bayplan.model.quantity import CPU, MEMORY, PODS
from bayplan.model.replies.diff import (
    Counts,
    Diff,
    NodeGroupChange,
    ObjectChange,
    Totals,
    WorkloadChange,
)
from bayplan.model.replies.plan import Plan
from bayplan.model.wording import listed
from bayplan.questions.context import PlanContext, in_order
from bayplan.questions.cost import cost_of
from bayplan.questions.diff.applying import applied_over, is_same_machine
from bayplan.questions.diff.findings import (
    MakeContext,
    Side,
    caused_by,
    held_up_by_budgets,
    in_other_orders,
    resolved,
    with_cut_off_services,
    worsened,
)
from bayplan.questions.plan import HOLD_MANIFESTS, plans
from bayplan.questions.suppression import new_parts, with_known
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.simulator import Simulator

_BY_CHANCE = (
    "Some findings differ from the base's by no more than chance moves them, and count as known. "
    "`bayplan plan` shows them."
)
_EMPTY_NODES = (
    "An autoscaler removes the nodes that the change leaves empty. Totals count no other "
    "consolidation; `bayplan consolidate` does."
)


def diff(
    base: Cluster,
    after: Cluster,
    new_templates: Collection[str],
    seed: int,
    asked: Sequence[str],
    make_context: MakeContext,
) -> Diff:
    """`new_templates` has the ids of the workloads whose pod template changes."""
    running = Simulator(base, SeededChooser(seed))
    running.run()
    before = applied_over(running, base, ())
    applied = make_context(applied_over(running, after, new_templates), seed, asked)
    written = {*base.manifests, *after.manifests}
    objects = tuple(_changes(other_objects(base, written), other_objects(after, written)))
    is_narrow = not objects and _only_takes_room(before, applied)
    narrow = [each for each in ("rollout", "traffic") if is_narrow and each in asked]
    contexts = applied, make_context(before, seed, [each for each in asked if each not in narrow])
    new, old = map(partial(Side, make_context=make_context), contexts, plans(contexts, pods=False))
    workloads = tuple(_workload_changes(base, after, new_templates, old.plan, new.plan))
    changed = {each.name for each in (*workloads, *objects)}
    for question in narrow:
        old.add_answer(question, new, changed)
    candidates = new_parts(new.findings, old.findings)
    caused = caused_by(old, new, changed, candidates)

    launched = {running.state.nodes[each.row].name for each in running.launches}
    emptied = _emptied(old.context, new.context, launched)
    old_nodes = list(old.context.state.nodes)
    new_nodes = [node for node in new.context.state.nodes if node.name not in emptied]
    stay = {node.name: node for node in new.context.cluster.nodes}
    replaced = {
        n.name for n in old_nodes if n.name not in stay or not is_same_machine(n, stay[n.name])
    }
    known = set(new.findings) - {*caused, *held_up_by_budgets(old, new, replaced)}
    by_chance = [each for each in candidates if each in known and each.severity != "note"]
    reply = Diff(
        complete=new.plan.complete and (old.plan.complete or base.lacks_nodes),
        kubernetes_version=new.plan.kubernetes_version,
        assumptions=(
            *new.plan.assumptions,
            *([_EMPTY_NODES] if emptied or launched else ()),
            *([_BY_CHANCE] if by_chance else ()),
        ),
        findings=in_order((*new.plan.findings, *in_other_orders(new, changed))),
        waived=new.plan.waived,
        cluster=after.name,
        workloads=workloads,
        node_groups=tuple(_group_changes(base, after, old_nodes, new_nodes)),
        objects=objects,
        totals=_totals((old, old_nodes), (new, new_nodes)),
        currency=after.prices.price_list.currency,
        answers=new.plan.answers,
        worsened=worsened(old, new, caused),
        resolved=resolved(old, new, changed),
    )
    return with_cut_off_services(with_known(reply, known, "the base"), old)


def _only_takes_room(before: Cluster, after: PlanContext) -> bool:
    """Such a change cures no other workload's update or traffic, so the base's need not all run."""
    cluster, workloads = after.cluster, {each.id: each for each in after.cluster.workloads}
    is_same = (before.nodes, before.node_groups) == (cluster.nodes, cluster.node_groups)
    return (is_same and not after.simulator.launches) and all(
        (new := workloads.get(old.id))
        and not old.template_changed
        and new.replicas >= old.replicas
        and _asks_no_less(old.template, new.template)
        for old in before.workloads
    )


def _asks_no_less(old: PodTemplate, new: PodTemplate) -> bool:
    return old == new or (
        replace(old, containers=new.containers) == new
        and len(old.containers) == len(new.containers)
        and all(
            was.ports == now.ports
            and all(now.requests.get(name, 0) >= n for name, n in was.requests.items())
            and all(now.limits.get(name, 0) >= n for name, n in was.limits.items())
            for was, now in zip(old.containers, new.containers, strict=True)
        )
    )


def _changes(before: Mapping[str, Fields], after: Mapping[str, Fields]) -> Iterator[ObjectChange]:
    for name in {**after, **before}:
        if name not in before or name not in after:
            yield ObjectChange(name=name, change="added" if name in after else "removed")
        elif details := differences(before[name], after[name]):
            yield ObjectChange(name=name, change="changed", details=details)


def _workload_changes(
    base: Cluster, after: Cluster, new_templates: Collection[str], *plans: Plan
) -> Iterator[WorkloadChange]:
    old, new = (
        {
            w.id: workload_fields(w)
            for w in (*each.unplanned_workloads, *each.workloads)
            if not w.assumed
        }
        for each in (base, after)
    )
    templates = {each.id: each.template for each in base.workloads}
    for each in after.workloads:
        if each.id in new_templates and each.template == templates[each.id]:
            new[each.id] = {
                **new[each.id],
                "pod template, in fields that do not bear on placement": each.template,
            }
    for id in (_objects_of("invalid", after) - _objects_of("invalid", base)) & new.keys():
        new[id] = {**new[id], "in a way that the API server rejects": [id]}
    # What a chart that fails to render holds is unknown, which is not the same as absent.
    unread = [_objects_of(NOT_MODELLED, each) - new.keys() - old.keys() for each in (base, after)]
    doubts = {"added": unread[0] - unread[1], "removed": unread[1] - unread[0]}
    replicas = [{each.name: each.replicas for each in p.after_launches().workloads} for p in plans]
    for change in _changes(old, new):
        counts = Counts(*(side.get(change.name, 0) for side in replicas))
        if holders := sorted(
            id for id in doubts.get(change.change, ()) if id.startswith(HOLD_MANIFESTS)
        ):
            text = f"unless it is in {listed(holders, most=2)}, which could not be read"
            change = replace(change, details=(text,))
        yield WorkloadChange(**asdict(change), replicas=counts)


def _objects_of(code: str, cluster: Cluster) -> set[str]:
    least = ("error",) if code == "invalid" else ("error", "warning")
    return {f.object for f in parts_of(cluster.findings) if f.code == code and f.severity in least}


def _group_changes(
    base: Cluster, after: Cluster, *nodes: Sequence[Node]
) -> Iterator[NodeGroupChange]:
    """A group also changes where only the number of its launched nodes does."""
    sizes = [Counter(node.group for node in side) for side in nodes]
    sides = []
    for cluster, size in zip((base, after), sizes, strict=True):
        members = defaultdict(list)
        for node in cluster.nodes:
            members[node.group].append(node)
        sides.append(
            {
                group.name: {"nodes": size[group.name], **group_fields(group, members[group.name])}
                for group in cluster.node_groups
            }
        )
    known = {node.labels.get(ARCH) for node in nodes[0]}
    for change in _changes(*sides):
        own = {node.labels.get(ARCH) for node in nodes[1] if node.group == change.name}
        if known - {None} and (unseen := sorted(filter(None, own - known))):
            text = f"images must exist for {listed(unseen)} (not checked)"
            change = replace(change, details=(*change.details, text))
        yield NodeGroupChange(
            **asdict(change), nodes=Counts(*(size[change.name] for size in sizes))
        )


def _emptied(old: PlanContext, new: PlanContext, launched: Collection[str]) -> set[str]:
    """The nodes that an autoscaler would remove after the change, and would not before it."""

    def empty(context: PlanContext) -> set[str]:
        state = context.state
        pools = {group.name for group in context.cluster.node_groups if group.node_pool}
        new_rows = {each.row for each in context.simulator.launches}
        return {
            node.name
            for row, node in enumerate(state.nodes)
            if row in new_rows or node.name in launched or node.group in pools
            if all((pod.workload or "").startswith("daemonset/") for pod in state.pods_on[row])
        }

    return empty(new) - empty(old)


def _figures(side: Side, nodes: Sequence[Node], subnets: Collection[str]) -> dict[str, Any]:
    state, reply = side.context.state, side.plan.after_launches()
    rows = [state.nodes.row_of[node.name] for node in nodes if node.name]
    used = {name: int(state.requested(name)[rows].sum()) for name in (PODS, CPU, MEMORY)}
    free = {
        name: int(state.nodes.allocatable(name)[rows].sum()) - used[name] for name in (CPU, MEMORY)
    }
    cost, pools = cost_of(nodes, side.context.cluster.prices), state.addresses()
    held = [pools.hosts[row].pool.addresses for row in rows if row in pools.hosts] if pools else ()
    in_use = [subnet for subnet in reply.subnets if subnet.name in subnets]
    is_sized = in_use and all(subnet.free is not None for subnet in in_use)
    return {
        "nodes": len(rows),
        "pods": used[PODS],
        "pending": sum(max(w.replicas - w.placed, 0) for w in reply.workloads if not w.assumed),
        "cpu": used[CPU],
        "memory": used[MEMORY],
        "addresses": sum(held) if pools else None,
        "hourly": None if rows and cost.unpriced == len(rows) else cost.hourly,
        "unpriced": cost.unpriced,
        "free_cpu": free[CPU],
        "free_memory": free[MEMORY],
        "free_addresses": sum(subnet.free or 0 for subnet in in_use) if is_sized else None,
    }


def _totals(*sides: tuple[Side, Sequence[Node]]) -> Totals:
    """Both sides count the same subnets, and a cost only if they leave out as many nodes."""
    subnets = {each.name for side, _ in sides for each in side.plan.subnets if each.nodes}
    before, after = (_figures(side, nodes, subnets) for side, nodes in sides)
    if before["unpriced"] != after["unpriced"]:
        for side in (before, after):
            side["hourly"] = None if side["unpriced"] else side["hourly"]
    return convert(
        {name: {"before": before[name], "after": after[name]} for name in before}, Totals
    )
