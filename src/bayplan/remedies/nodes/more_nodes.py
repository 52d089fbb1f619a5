"""The fewest nodes, added to one group, that cure a finding."""

import json
import shlex
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from bayplan.inputs.nodes.config import API_VERSION
from bayplan.inputs.nodes.options import read_node_options
from bayplan.model.errors import BayplanError
from bayplan.model.identity import identity
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.nodes import NodeGroup
from bayplan.model.pods import PodTemplate
from bayplan.model.source import InputText
from bayplan.model.spelling import counted
from bayplan.questions.plan import plan
from bayplan.remedies.candidate import Candidate, Case
from bayplan.remedies.nodes.entries import eksctl_groups
from bayplan.remedies.nodes.sizes import count_edits, limit_edits
from bayplan.remedies.nodes.trying import study_after
from bayplan.simulation.scheduler.plugins.node_affinity import selected
from bayplan.simulation.scheduler.plugins.taint_toleration import count_untolerated
from bayplan.simulation.state.nodes import NodeTable

_QUESTIONS = {
    "pending": ("fit",),
    "no-recovery": ("outage",),
    "rollout-stuck": ("rollout",),
    "drain-blocked": ("drain",),
}
_MOST_GROUPS = 4
_MOST_ADDED = 2_000


def more_nodes(case: Case) -> Iterator[Candidate]:
    """One candidate for each group that could help. Where no number cures, the most tried."""
    for group in _likeliest_groups(case):
        search = _Search(case, group)
        if search.candidate(1):
            yield from filter(None, [search.candidate(search.fewest())])


def _likeliest_groups(case: Case) -> list[NodeGroup]:
    """Each trial is a plan, so only a few are tried: first those that the workload may use."""
    groups = [each for each in case.cluster.node_groups if each.templates]
    if case.workload is not None:
        template = case.workload.template
        groups.sort(key=lambda group: not _is_open_to(template, group))
    return groups[:_MOST_GROUPS]


def _is_open_to(pod: PodTemplate, group: NodeGroup) -> bool:
    nodes = NodeTable(group.templates)
    wanted = selected(nodes, pod.node_selector, pod.node_affinity.required)
    return bool((wanted & (count_untolerated(nodes, pod.tolerations) == 0)).any())


class _Search:
    def __init__(self, case: Case, group: NodeGroup) -> None:
        self._case = case
        self._group = group
        self._size = sum(node.group == group.name for node in case.cluster.nodes)

    def fewest(self) -> int:
        """Tries one, then plenty, and closes in only if plenty will do."""
        most = self._plenty()
        if self._cures(1):
            return 1
        if not self._cures(most):
            return most
        failed, enough = 1, 2
        while enough < most and not self._cures(enough):
            failed, enough = enough, enough * 2
        between = range(failed + 1, min(enough, most))
        return between.start + bisect_left(between, True, key=self._cures)

    def _plenty(self) -> int:
        """A node for each Pending pod, and the group again with one more in each zone."""
        pending = sum(len(outcome.pending) for outcome in self._case.study.outcomes.values())
        zones = len({node.zone for node in self._group.templates})
        return min(max(pending + self._size + zones, 2), _MOST_ADDED)

    def _cures(self, added: int) -> bool:
        case, candidate = self._case, self.candidate(added)
        if candidate is None:
            return False
        try:
            study = study_after(case, candidate, _QUESTIONS[case.finding.code])
        except BayplanError:
            return False
        wanted = {identity(part) for part in case.finding.unfolded}
        left = (part for each in plan(study, pods=False).findings for part in each.unfolded)
        counts = (
            part for part in left if part.severity != "note" or case.finding.severity == "note"
        )
        return not any(identity(part) in wanted for part in counts)

    def candidate(self, added: int) -> Candidate | None:
        name, workspace = self._group.name, self._case.workspace
        limit = self._group.max_count
        if self._group.autoscaler:
            # What an autoscaler may add is counted already, so only its limit can be in the way.
            edits = limit_edits(workspace, name, limit + added) if limit is not None else []
            title = f"{name}: up to {counted((limit or 0) + added, 'node')}, from {limit}"
            price = f"Up to {self._nodes(added)} to pay for."
            return Candidate(title, tuple(edits), price, added_nodes=added) if edits else None
        count = self._size + added
        candidate = Candidate(
            f"{name}: {counted(count, 'node')}, from {self._size}",
            tuple(count_edits(workspace, name, count)),
            f"{self._nodes(added)} to pay for.",
            added_nodes=added,
            steps=self._steps(count),
        )
        if candidate.edits:
            return candidate
        return candidate._replace(trial_options=self._stand_in(count))

    def _nodes(self, added: int) -> str:
        types = {node.labels.get(INSTANCE_TYPE) for node in self._group.templates}
        of_type = f"{types.pop()} " if len(types) == 1 and None not in types else ""
        return counted(added, f"more {of_type}node")

    def _steps(self, count: int) -> tuple[str, ...]:
        """eksctl does not resize a group that exists when its file changes."""
        name, cluster = self._group.name, self._case.cluster
        if name not in eksctl_groups(self._case.workspace) or not cluster.name:
            return (f"Grow the node group {name} to {counted(count, 'node')}.",)
        most = max(count, self._group.max_count or 0)
        sizes = f"--nodes={count} --nodes-max={most}"
        names = shlex.join((f"--cluster={cluster.name}", f"--name={name}"))
        return (f"eksctl scale nodegroup {names} {sizes}",)

    def _stand_in(self, count: int) -> tuple[tuple[str, Any], ...]:
        """For a group that only `--nodes` or a dump describes."""
        options = list(self._case.workspace.options.get("nodes", ()))
        groups = self._case.cluster.node_groups
        others = [g.name for g in groups if g.source.file or self._is_dumped(g.name)]
        for index, spec in enumerate(read_node_options(options, others)):
            if spec.name == self._group.name:
                options[index] = f"{count}:{options[index].partition(':')[2]}"
                return (("nodes", tuple(options)),)
        group = {"name": self._group.name, "count": count}
        config = {"apiVersion": API_VERSION, "kind": "Config", "nodeGroups": [group]}
        return (("supposed", (InputText("<more nodes>", json.dumps(config).encode()),)),)

    def _is_dumped(self, name: str) -> bool:
        return any(node.group == name and not node.planned for node in self._case.cluster.nodes)
