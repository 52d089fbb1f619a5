"""What a rehearsal shows to be wrong. Certain is an error, sampled a warning, witnessed a note."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from bayplan.model.findings import Finding, Severity
from bayplan.model.spelling import counted
from bayplan.questions.fit.causes.cause import domain_word
from bayplan.questions.limits import Limits
from bayplan.questions.rollout.figures import Peak, Skew
from bayplan.questions.rollout.rehearsal import Rehearsal, Run
from bayplan.simulation.rollouts.daemon_set import DaemonSetUpdate
from bayplan.simulation.rollouts.deployment import RollingUpdate
from bayplan.simulation.rollouts.rollout import Crowd
from bayplan.simulation.rollouts.scaling import Scaling
from bayplan.simulation.state.pods import Shape
from bayplan.simulation.state.volumes import attaches_to_one_node

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany", "ReadWriteOncePod"}


def findings_of(rehearsal: Rehearsal, limits: Limits, stranded: int) -> list[Finding]:
    found = [*_stuck(rehearsal), *_skewed(rehearsal), *_shared_disk(rehearsal)]
    found += _overloaded(rehearsal, rehearsal.figures.memory, "memory", limits.memory)
    found += _overloaded(rehearsal, rehearsal.figures.cpu, "CPU", limits.cpu)
    if stranded:
        text = (
            f"At the peak of {_event(rehearsal)}, {counted(stranded, 'pod')} can be on a node with "
            "no address to give, and would wait in ContainerCreating."
        )
        fix = "Lower maxSurge, or see `bayplan ips` for the pools and subnets."
        found.append(_finding(rehearsal, "warning", "no-address", text, fix))
    return found


def _finding(
    rehearsal: Rehearsal, severity: Severity, code: str, text: str, fix: str | None, rule: str = ""
) -> Finding:
    workload = rehearsal.controller.workload
    return Finding.at(workload.source_of(rule), severity, code, workload.id, text, fix)


def _event(rehearsal: Rehearsal) -> str:
    workload = rehearsal.controller.workload
    if isinstance(rehearsal.unstarted, Scaling):
        return f"scaling to {workload.replicas:,}"
    return "this update" if workload.template_changed else "an update"


def _how_often(rehearsal: Rehearsal, shows: Callable[[Run], bool]) -> tuple[Severity, str] | None:
    hits, runs = sum(map(shows, rehearsal.sampled)), len(rehearsal.sampled)
    if hits:
        return "warning", f"In {hits} of {counted(runs, 'run')}"
    return ("note", "In an unlucky order") if any(map(shows, rehearsal.witnesses)) else None


def _stuck(rehearsal: Rehearsal) -> Iterator[Finding]:
    often = _how_often(rehearsal, lambda run: run.ending.final is None)
    blocker = rehearsal.stuck[0].blocker if often else None
    if often is None or blocker is None:
        return
    event, cause, wanted = _event(rehearsal), blocker.cause, rehearsal.unstarted.wanted_new
    if blocker.new_node_helps:
        text = f"During {event} a pod waits for a node, which the autoscaler can add. {cause.text}"
        yield _finding(rehearsal, "note", "waits-for-node", text, None)
        return
    severity, opening = often[0], f"{often[1]}, {event} sticks"
    if rehearsal.finishes == "never":
        severity, opening = "error", f"{event.capitalize()} can never finish"
    code, progress = "rollout-stuck", f"{blocker.updated:,} of {counted(wanted, 'pod')} replaced"
    if isinstance(rehearsal.unstarted, Scaling):
        code, progress = (
            "pending",
            f"{counted(wanted - blocker.updated, 'pod')} left without a node",
        )
    why, cure = _about_the_strategy(rehearsal)
    text = f"{opening}, with {progress}. {why}{cause.text}"
    finding = _finding(rehearsal, severity, code, text, cure or cause.fix, cause.rule or "")
    yield replace(finding, quote=blocker.message)


def _about_the_strategy(rehearsal: Rehearsal) -> tuple[str, str | None]:
    """Where a new pod would fit once an old one had gone, it is the strategy that is at fault."""
    rollout, proof = rehearsal.unstarted, rehearsal.worst_case
    strategy = rehearsal.controller.workload.strategy
    fits_alone = (
        proof is not None
        and min(proof.outline.rooms[0].sum(), proof.outline.quota[0]) >= rollout.wanted_new
    )
    if isinstance(rollout, DaemonSetUpdate) and rollout.surge and fits_alone:
        why = "With maxSurge, each node must hold the new pod beside the old one. "
        return why, "Set maxSurge: 0 and maxUnavailable: 1."
    if not isinstance(rollout, RollingUpdate) or rollout.unavailable or not strategy:
        return "", None
    written, replicas = strategy.max_unavailable, rollout.replicas
    zero = f"{written} of {replicas} rounds to 0" if written.value else "is 0"
    why = f"maxUnavailable {zero}, so a new pod must start before any old one stops. "
    serving = f"{replicas - 1} of {replicas} serve during an update"
    cure = f"Set maxSurge: 0 and maxUnavailable: 1 ({serving})."
    return why, cure if fits_alone else None


def _skewed(rehearsal: Rehearsal) -> Iterator[Finding]:
    for key, skew in rehearsal.figures.skews.items():
        allowed = allowed_skew(rehearsal, skew)
        if allowed is None:
            continue
        often = _how_often(rehearsal, partial(_ends_past, skew, allowed))
        if often is None:
            continue
        runs = rehearsal.sampled if often[0] == "warning" else rehearsal.runs
        worst, word = max(skew.of(run.ending) or 0 for run in runs), domain_word(key)
        text = (
            f"{often[1]}, {_event(rehearsal)} ends with a {word} skew of up to {worst:g}, despite "
            f"maxSkew {skew.max_skew}. "
        )
        if isinstance(rehearsal.unstarted, Scaling):
            text += "Scaling in takes no notice of spread rules."
            fix = "Restart it after a scale-in, or raise its minimum."
        else:
            text += (
                "The rule counts old and new pods together, and is not checked when old ones go."
            )
            fix = "Add matchLabelKeys: [pod-template-hash], and check that it still finishes."
        yield _finding(rehearsal, often[0], "rollout-skew", text, fix, _spread_rule(rehearsal, key))


def allowed_skew(rehearsal: Rehearsal, skew: Skew) -> float | None:
    """Its own hard rule's, unless it starts worse than that: then the event is not to blame."""
    return None if skew.max_skew is None else max(skew.max_skew, skew.of(rehearsal.start) or 0)


def _ends_past(skew: Skew, allowed: float, run: Run) -> bool:
    return (skew.of(run.ending) or 0) > allowed


def _spread_rule(rehearsal: Rehearsal, key: str) -> str:
    rules = rehearsal.controller.workload.template.spread
    found = (n for n, rule in enumerate(rules) if rule.hard and rule.topology_key == key)
    return f"topologySpreadConstraints[{next(found, 0)}]"


def _overloaded(
    rehearsal: Rehearsal, peak: Peak, name: str, limit: float | None
) -> Iterator[Finding]:
    if limit is None or _packs_nodes(rehearsal):
        return
    nodes, at_start = rehearsal.state.nodes, rehearsal.unstarted.live
    packed = {g.name for g in rehearsal.install.cluster.node_groups if g.autoscaler == "Karpenter"}

    def crossings(run: Run) -> list[Crowd]:
        return [
            crowd
            for crowd in run.ending.crowds
            if peak.at(crowd) > limit >= peak.at(Crowd(crowd.row, at_start[crowd.row], 0))
            and nodes[crowd.row].group not in packed
        ]

    often = _how_often(rehearsal, lambda run: bool(crossings(run)))
    if often is not None:
        runs = rehearsal.sampled if often[0] == "warning" else rehearsal.runs
        crowd = max((each for run in runs for each in crossings(run)), key=peak.at)
        text = (
            f"{often[1]}, {_event(rehearsal)} takes a node past {limit:.0%} of its {name}: "
            f"{nodes[crowd.row].name} reaches {peak.at(crowd):.0%} with "
            f"{crowd.old + crowd.new} of its pods, terminating ones included."
        )
        fix = f"Cap its pods per node with a slot resource, or reserve more {name} on the nodes."
        yield _finding(rehearsal, often[0], "node-overload", text, fix)


def _packs_nodes(rehearsal: Rehearsal) -> bool:
    name = rehearsal.controller.workload.template.scheduler_name
    profiles = (p for p in rehearsal.install.cluster.profiles if p.scheduler_name == name)
    return any(profile.scoring_strategy.type != "LeastAllocated" for profile in profiles)


def holds_up_its_own_disk(rehearsal: Rehearsal) -> str | None:
    """The name of a ReadWriteOnce claim that a surge pod on another node would wait for in vain."""
    rollout, shape, state = rehearsal.unstarted, rehearsal.controller.shape, rehearsal.state
    if (
        not isinstance(rollout, RollingUpdate)
        or rollout.unavailable
        or not isinstance(shape, Shape)
    ):
        return None
    proof, own = rehearsal.worst_case, list(rollout.live)
    if proof is not None and proof.outline.rooms[0].sum() == proof.outline.rooms[0][own].sum():
        return None
    for name in shape.template.claims:
        claim = state.volumes.claims.get((shape.namespace, name))
        volume = claim and state.volumes.volume_of(claim)
        if (
            claim
            and volume
            and attaches_to_one_node(volume)
            and _SHARED_MODES.isdisjoint(claim.spec.access_modes)
        ):
            return name
    return None


def _shared_disk(rehearsal: Rehearsal) -> Iterator[Finding]:
    if (claim := holds_up_its_own_disk(rehearsal)) and not rehearsal.stuck:
        text = (
            f"Its claim {claim} is ReadWriteOnce. If the new pod lands on another node it cannot "
            "attach the volume, and the old pod is not stopped until the new one is Ready."
        )
        yield _finding(rehearsal, "warning", "rollout-stuck", text, "Use strategy: Recreate.")
