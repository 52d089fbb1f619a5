"""Which remedies are tried for which finding. Among changes of one size, the earlier wins."""

from bayplan.remedies import nodes
from bayplan.remedies.candidate import Candidate, Case, Remedy
from bayplan.remedies.overload import request_slots
from bayplan.remedies.workloads import rejections, routing, rules, typos
from bayplan.remedies.workloads.budgets import loosen_budget
from bayplan.remedies.workloads.spreading import keep_apart, spread_endpoints
from bayplan.remedies.workloads.strategy import old_pod_goes_first

REMEDIES: dict[str, tuple[Remedy, ...]] = {
    "invalid": (rejections.listed_value, rejections.selector_or_labels),
    "unknown-field": (rejections.field_name,),
    "removed-field": (routing.modern_form,),
    "idle-rule": (typos.node_labels, typos.pod_selectors, typos.own_selector),
    "pending": (
        typos.node_labels,
        typos.pod_selectors,
        typos.tolerations,
        rules.honor_taints,
        rules.relax,
    ),
    "rollout-stuck": (
        old_pod_goes_first,
        rules.honor_taints,
        rules.count_each_revision,
        rules.relax,
    ),
    "rollout-skew": (rules.count_each_revision,),
    "node-overload": (request_slots,),
    "outage-total": (keep_apart,),
    "no-recovery": (rules.honor_taints, rules.relax),
    "drain-blocked": (loosen_budget, rules.honor_taints, rules.relax),
    "traffic-dropped": (routing.modern_form, routing.port_name, routing.other_mode),
    "hints-off": (routing.other_mode, routing.enough_replicas),
    "hot-endpoint": (spread_endpoints, routing.other_mode),
}


def candidates_for(case: Case, *, nodes_too: bool = True) -> list[Candidate]:
    code = case.finding.code
    remedies = REMEDIES.get(code, ()) + (nodes.REMEDIES.get(code, ()) if nodes_too else ())
    found = {each.title: each for remedy in remedies for each in remedy(case)}
    return sorted(found.values(), key=lambda each: (each.added_nodes, each.size))
