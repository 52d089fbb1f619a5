"""Drains nodes on the engine, and says in plain words what stopped one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayplan.model.findings import Finding
from bayplan.model.outage_results import NodeDrain
from bayplan.model.source import Source
from bayplan.model.spelling import counted, listed
from bayplan.questions.outage.recovery import owners, why_missing
from bayplan.simulation.autoscaler import Autoscaler
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.eviction import Denial, Drained, drain
from bayplan.simulation.install import Install
from bayplan.simulation.node_loss import with_groups_outside, without_live_node


class Obstacle(NamedTuple):
    object: str
    source: Source
    text: str
    fix: str | None
    blocks: bool = True
    """Otherwise the node empties, and leaves pods with nowhere to go."""


class Outcome(NamedTuple):
    node: NodeDrain
    obstacles: list[Obstacle]
    needed_new_nodes: bool


class Drainer:
    def __init__(self, install: Install) -> None:
        self._install = install
        self._owner_of = owners(install)
        self._missing = {each: without_live_node(each, ()) for each in self._owner_of.values()}

    def drain(self, row: int) -> Outcome:
        """For a cordoned node. The state is left as the drain leaves it."""
        install, name = self._install, self._install.state.nodes[row].name
        drained, grew = drain(install, row, self._owner_of), False
        while self._short(drained.owners) and self._grow():
            again, grew = drain(install, row, self._owner_of), True
            everyone = list(dict.fromkeys(drained.owners + again.owners))
            drained = Drained(drained.evicted + again.evicted, again.denial, everyone)
        short, denial = self._short(drained.owners), drained.denial
        obstacles = [self._held_back(denial)] if denial else list(self._stranded(short))
        node = NodeDrain(
            name=name,
            drains=denial is None,
            evicted=len(drained.evicted),
            stranded=sum(short.values()),
            pod=denial.pod.id if denial else None,
            budget=denial.budgets[0].id if denial else None,
            refusal=denial.message if denial else None,
            cause=obstacles[0].text if obstacles else None,
        )
        for controller, count in short.items():
            self._install.state.journal.put(
                self._missing, controller, self._missing[controller] + count
            )
        return Outcome(node, obstacles, grew)

    def _short(self, controllers: Sequence[Controller]) -> dict[Controller, int]:
        more = {c: without_live_node(c, ()) - self._missing[c] for c in controllers}
        return {controller: count for controller, count in more.items() if count > 0}

    def _grow(self) -> bool:
        install = self._install
        if not any(group.autoscaler for group in install.cluster.node_groups):
            return False
        before = len(install.state.nodes)
        Autoscaler(with_groups_outside(install, "", ())).grow()
        return len(install.state.nodes) > before

    def _held_back(self, denial: Denial) -> Obstacle:
        budget, health = denial.budgets[0], denial.health
        if len(denial.budgets) > 1:
            names = listed(each.name for each in denial.budgets)
            text = f"{denial.pod.id} is under the budgets {names}, and eviction supports only one."
            return Obstacle(budget.id, budget.source, text, "Make their selectors disjoint.")
        start = f"Budget {budget.name} refuses to let {denial.pod.id} go"
        if not health.is_countable:
            text = f"{start}: its pods' owner has no replica count to measure it against."
            return Obstacle(budget.id, budget.source, text, "Use a whole-number minAvailable.")
        text = f"{start}: it needs {health.desired} healthy and has {health.healthy}"
        ids = {pod.workload for pod in self._install.state.budgets.pods_of(budget)}
        covered = (self._owner_of[each] for each in sorted(ids & self._owner_of.keys(), key=str))
        if lame := next((each for each in covered if without_live_node(each, ())), None):
            cause = why_missing(lame, self._install)
            which = "the replacement for an evicted pod" if self._short([lame]) else "a replica"
            text += f", since {which} of {lame.id} cannot be placed. {cause.text}"
            return Obstacle(lame.id, lame.workload.source_of(cause.rule or ""), text, cause.fix)
        fix = "Allow one disruption, as with maxUnavailable: 1, or add a replica."
        return Obstacle(budget.id, budget.source, f"{text}.", fix)

    def _stranded(self, short: dict[Controller, int]) -> Iterator[Obstacle]:
        for controller, count in short.items():
            if not controller.workload.assumed:
                cause = why_missing(controller, self._install)
                left = f"{counted(count, 'pod')} of {controller.id} {'is' if count == 1 else 'are'}"
                text = f"{left} left without a node. {cause.text}"
                source = controller.workload.source_of(cause.rule or "")
                yield Obstacle(controller.id, source, text, cause.fix, blocks=False)


def findings_of(outcomes: Sequence[Outcome], *, stranded_too: bool) -> Iterator[Finding]:
    """One for each budget or workload, however many nodes it holds up."""
    nodes: dict[tuple[str, bool], list[tuple[NodeDrain, Obstacle]]] = {}
    for node, obstacles, _ in outcomes:
        for each in obstacles:
            if each.source.file and (each.blocks or stranded_too):
                nodes.setdefault((each.object, each.blocks), []).append((node, each))
    for (owner, blocks), found in nodes.items():
        (node, obstacle), names = found[0], listed(each.name for each, _ in found)
        opening = f"Draining {names} {'sticks' if blocks else 'finishes, but at a cost'}."
        code = "drain-blocked" if blocks else "no-recovery"
        text = f"{opening} {obstacle.text}"
        yield Finding.at(obstacle.source, "warning", code, owner, text, obstacle.fix, node.refusal)
    if grown := [outcome.node.name for outcome in outcomes if outcome.needed_new_nodes]:
        text = f"Draining {listed(grown)} waits for a node, which the autoscaler can add."
        yield Finding(
            code="waits-for-node", severity="note", object=f"node/{grown[0]}", message=text
        )
